# @package _global_
defaults:
  - override /model: resnet50
  - override /surrogates: [resnet18]

transfer: request
