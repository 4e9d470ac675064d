# AdvUA on Eq. 1 alone.
advua_density:
  _target_: advua.selection.advua.AdvUA
  lambda2: 0.0
