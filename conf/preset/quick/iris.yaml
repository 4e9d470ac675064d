# @package _global_
defaults:
  - quick/digits@_global_

budget: 10
training:
  batch_size: 16
