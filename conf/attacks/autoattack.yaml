autoattack:
  _target_: advua.attacks.autoattack.AutoAttack
  parts: [apgd-ce, apgd-t, fab-t, square] # the standard version
  seed: ${seed}
