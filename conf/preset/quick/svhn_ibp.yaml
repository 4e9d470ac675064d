# @package _global_
defaults:
  - quick/cifar10_ibp@_global_

training:
  flip: false
