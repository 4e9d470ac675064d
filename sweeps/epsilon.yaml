# @package _global_
# Figs. 8b and 11: larger bounds on the same victims, which are hard at 8/255.
defaults:
  - override /dataset: cifar10
  - override /selectors: [advua, knn, random]

budget: 10
victim_epsilon: 8/255
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      epsilon: 8/255,12/255,16/255,24/255
