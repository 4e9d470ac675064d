# @package _global_
# Fig. 7: models trained with interval bounds and with a spectral penalty, and here the baselines too.
defaults:
  - override /dataset: cifar10
  - override /selectors: [advua, knn_class, knn, random]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: 10,50,100
      training: ibp,spectral
