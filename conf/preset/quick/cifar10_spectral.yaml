# @package _global_
defaults:
  - _self_
  - /model: vgg_small

epsilon: 2/255
trainer:
  max_epochs: 10
training:
  epsilon: 2/255
  learning_rate: 0.03
  weight_decay: 0
  flip: true
