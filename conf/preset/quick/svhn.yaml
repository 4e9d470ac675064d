# @package _global_
defaults:
  - _self_
  - /model: convnet

trainer:
  max_epochs: 12
training:
  epoch_rows: 20000 # so that the whole set takes no longer than a subset
  shift: 2
  weight_decay: 2.0e-3
