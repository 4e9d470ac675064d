# @package _global_
defaults:
  - common

training:
  learning_rate: 0.01 # the presets' rates are for deeper models
