pgd:
  _target_: advua.attacks.pgd.PGD
  steps: 7
  step_size: 0.25 # as a share of epsilon
  restarts: 0 # further runs from random points
  seed: ${seed}
