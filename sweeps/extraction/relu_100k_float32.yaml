# @package _global_
defaults:
  - relu_100k

oracle:
  precision: float32
