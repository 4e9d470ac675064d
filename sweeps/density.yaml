# @package _global_
# Figs. 2, 4, 8a and 10: density before and after unlearning, and victims from sparse and dense regions.
defaults:
  - override /dataset: cifar10
  - override /selectors: [advua]

neighborhood: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      victim_density: any,sparse,dense
      budget: 10,50,100
