# @package _global_
defaults:
  - _self_
  - /model: resnet18

trainer:
  max_epochs: 200
training:
  learning_rate: 0.1
  decay: step # tenfold at epochs 100 and 150
  shift: 4
  flip: true
