# @package _global_
defaults:
  - natural@training

training:
  _target_: advua.training.ibp.IBPTraining
  lambda3: 0.5 # the clean loss's final weight
  warm_up: 0.03 # share of training on clean rows alone
  ramp: 0.43 # share over which epsilon grows and the clean loss's weight falls
certify: true
