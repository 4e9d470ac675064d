# @package _global_
defaults:
  - _self_
  - /model: mlp

# The paper's schedule for an MLP on Iris; it does not use digits.
trainer:
  max_epochs: 100
  check_val_every_n_epoch: 5
  precision: 32-true
training:
  learning_rate: 0.01
  decay: constant
