# @package _global_
defaults:
  - /model: mlp

# The paper does not use digits; this is its schedule for an MLP on Iris.
trainer:
  max_epochs: 100
  check_val_every_n_epoch: 5
  precision: 32-true
training:
  learning_rate: 0.01
  decay: constant
