# @package _global_
defaults:
  - override /model: resnet152
  - override /surrogates: [resnet50]

transfer: request
