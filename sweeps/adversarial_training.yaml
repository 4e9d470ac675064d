# @package _global_
# Figs. 6 and 9: the main study, on adversarially trained models.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: 10,50,100
      dataset: cifar10,svhn
