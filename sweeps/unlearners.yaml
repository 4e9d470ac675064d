# @package _global_
# Figs. 8c and 12. Each victim costs SISA a retraining and second_order several solves, so the quick recipe
# takes a tenth of CIFAR-10, all of it as the pool, few victims and one round of search.
defaults:
  - override /dataset: cifar10
  - override /selectors: [advua]

recipe:
  advua_subset_size: ${by_recipe:50,25}
  advua_finalists: ${by_recipe:1,2}
  cifar10_share: ${by_recipe:0.1,1.0}
pool: ${by_recipe:1.0,0.1}
victims: ${by_recipe:8,30}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: ${by_recipe:50,'10,50,100'}
      unlearn: first_order,unrolling_sgd,second_order,sisa
