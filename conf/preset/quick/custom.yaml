# @package _global_
defaults:
  - _self_
  - /model: auto

trainer:
  max_epochs: 20
training:
  learning_rate: 0.05
  batch_size: 64
  epoch_rows: 20000
