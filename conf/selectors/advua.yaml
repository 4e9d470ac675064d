# docs/method.md explains each setting, and how it was chosen.
advua:
  _target_: advua.selection.advua.AdvUA
  lambda1: 1.0
  lambda2: 10.0
  density_weight: 1.0 # of Eq. 1; 0 leaves the direction term alone
  beta: 100.0
  neighbors: 100
  candidates: aligned # or class, pool
  aligned_rows: 500
  split: gain # or distance, random
  subset_size: ${oc.select:recipe.advua_subset_size,25} # a costly sweep takes one round
  stepwise: true # false tries each request whole, on the original model
  exact: false # true is Algorithm 1 as printed: minutes for one CIFAR-10 victim
  rescored: 4 # subsets that the fast search scores afresh in each round
  finalists: ${oc.select:recipe.advua_finalists,2} # subsets that it really unlearns
