# @package _global_
defaults:
  - paper/cifar10_ibp@_global_

training:
  flip: false
