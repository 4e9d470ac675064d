# @package _global_
defaults:
  - _self_
  - /model: convnet

trainer:
  max_epochs: 100
training:
  learning_rate: 0.001
  decay: constant
