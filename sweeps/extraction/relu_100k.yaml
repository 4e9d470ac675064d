# @package _global_
defaults:
  - override /extraction: relu_exact
  - override /dataset: cifar10

model:
  hidden: [32]
trainer:
  max_epochs: 3
