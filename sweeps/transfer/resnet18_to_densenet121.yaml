# @package _global_
defaults:
  - override /model: densenet121
  - override /surrogates: [resnet18]
