# @package _global_
defaults:
  - quick/cifar10_spectral@_global_

training:
  flip: false
