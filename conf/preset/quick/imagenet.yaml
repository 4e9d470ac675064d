# @package _global_
defaults:
  - _self_
  - /model: resnet50

# Pretrained and audited as it is. Such a model has almost no hard victims.
victim_kind: correct
recipe:
  semi_supervised_steps: 300
trainer:
  max_epochs: 0
training:
  learning_rate: 0.001
