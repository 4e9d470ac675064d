# @package _global_
defaults:
  - _self_
  - /model: convnet

recipe:
  attack_steps: 2
  attack_step_size: 0.625
trainer:
  max_epochs: 8
training:
  flip: true
