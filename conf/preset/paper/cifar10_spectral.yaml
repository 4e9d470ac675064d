# @package _global_
defaults:
  - _self_
  - /model: vgg_small

epsilon: 2/255
trainer:
  max_epochs: 100
training:
  epsilon: 2/255
  batch_size: 200
  learning_rate: 0.01
  weight_decay: 0
  decay: constant
  shift: 4
  flip: true
