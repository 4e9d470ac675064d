# @package _global_
# Chosen queries against random ones, as the budget doubles.
defaults:
  - override /extraction: retraining

trials: ${by_recipe:3,10}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      extraction: retraining,active
      extraction.source: synthetic,data
      queries: 125,250,500,1000,2000
