cw:
  _target_: advua.attacks.cw.CW
  steps: 30
  step_size: 0.25 # as a share of epsilon
  restarts: 0 # further runs from random points
  seed: ${seed}
