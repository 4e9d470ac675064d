# @package _global_
defaults:
  - override /extraction: relu_exact
  - override /dataset: cifar10

model:
  hidden: [8]
trainer:
  max_epochs: 3
