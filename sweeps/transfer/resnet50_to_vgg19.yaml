# @package _global_
defaults:
  - override /model: vgg19
  - override /surrogates: [resnet50]
