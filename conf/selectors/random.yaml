random:
  _target_: advua.selection.random.Random
