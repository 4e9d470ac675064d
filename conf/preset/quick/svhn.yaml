# @package _global_
defaults:
  - /model: convnet

trainer:
  max_epochs: 12
  max_steps: 1884 # 12 epochs of 20,000 rows; the whole set takes no longer
training:
  shift: 2
  weight_decay: 2.0e-3
