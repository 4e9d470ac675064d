# @package _global_
# Fig. 16: victims to whose label the model gives less than 0.8, and more.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar10
      selectors: "[advua]"
      victim_confidence: low,high
      budget: 10,50,100
