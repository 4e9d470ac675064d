# @package _global_
defaults:
  - _self_
  - /model: mlp

trainer:
  max_epochs: 30
  check_val_every_n_epoch: 5
  precision: 32-true # too small to gain from bf16
training:
  learning_rate: 0.05
