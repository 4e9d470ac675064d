# @package _global_
defaults:
  - override /extraction: equation_solving

model:
  hidden: [32]
