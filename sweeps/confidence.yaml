# @package _global_
# Fig. 16: victims to whose label the model gives less than 0.8, and more.
defaults:
  - override /dataset: cifar10
  - override /selectors: [advua]

hydra:
  mode: MULTIRUN
  sweeper:
    params:
      victim_confidence: low,high
      budget: 10,50,100
