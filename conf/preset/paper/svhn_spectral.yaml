# @package _global_
defaults:
  - paper/cifar10_spectral@_global_

training:
  flip: false
