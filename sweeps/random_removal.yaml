# @package _global_
# Fig. 1: the share of robust accuracy that is lost when random rows are forgotten (Eq. 27).
defaults:
  - override /selectors: [random]

whole_test: true
pool: 1.0
shared: true # each trial is one request
victim_kind: correct
victims: 20
trials: ${by_recipe:2,10}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: ${by_recipe:'200,1000','500,1000,2500,5000'}
      training: natural,adversarial
      dataset: cifar10,svhn
