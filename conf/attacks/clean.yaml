clean:
  _target_: advua.attacks.clean.Clean
