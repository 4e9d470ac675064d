# @package _global_
# Figs. 13 to 15: cosine and success, the objective round by round (each adds 25 rows), and each term alone.
neighborhood: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar10
      selectors: "[advua,advua_density,advua_direction]"
      budget: ${by_recipe:'25,50,100','25,50,100,200,400'}
