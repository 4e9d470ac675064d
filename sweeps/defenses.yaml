# @package _global_
# Each defence, against attackers who know it. See docs/defenses.md.
defaults:
  - override /selectors: [influence, knn_class, adaptive, padded, split, stream]
  - override /attacks: [pgd]

budget: 100
victims: 100
forgetting: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      defense: none,anchor,screen,repair
      dataset: cifar10,svhn
