# @package _global_
defaults:
  - override /extraction: equation_solving

queries: 65 # the digits have 64 pixels
