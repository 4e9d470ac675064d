# @package _global_
# Theorems 1 to 3, by simulation and in closed form. No model is trained.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      theorem: 1,2,3
