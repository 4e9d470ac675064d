# AdvUA on Eq. 2 alone.
advua_direction:
  _target_: advua.selection.advua.AdvUA
  density_weight: 0.0
