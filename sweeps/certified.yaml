# @package _global_
# Fig. 7: models trained with interval bounds and with a spectral penalty, and here the baselines too.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar10
      selectors: "[advua,knn_class,knn,random]"
      budget: 10,50,100
      training: ibp,spectral
