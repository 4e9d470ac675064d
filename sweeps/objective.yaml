# @package _global_
# Figs. 13 to 15: cosine and success, the objective round by round (each adds 25 rows), and each term alone.
defaults:
  - override /dataset: cifar10
  - override /selectors: [advua, advua_density, advua_direction]

neighborhood: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: ${by_recipe:'25,50,100','25,50,100,200,400'}
