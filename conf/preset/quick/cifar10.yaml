# @package _global_
defaults:
  - /model: convnet

recipe:
  attack_steps: 2
  attack_step_size: 0.625
trainer:
  max_epochs: 8
training:
  flip: true
