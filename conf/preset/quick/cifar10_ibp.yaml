# @package _global_
defaults:
  - _self_
  - /model: ibp_small

trainer:
  max_epochs: 20
  check_val_every_n_epoch: 2
training:
  optimizer: adam
  learning_rate: 0.002
  weight_decay: 0
  flip: true
