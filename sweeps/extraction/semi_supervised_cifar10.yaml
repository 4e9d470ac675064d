# @package _global_
defaults:
  - override /extraction: semi_supervised
  - override /dataset: cifar10
