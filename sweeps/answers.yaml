# @package _global_
# What a coarser answer buys: one attack against each form of answer.
defaults:
  - override /extraction: retraining

trials: ${by_recipe:3,10}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      oracle.answers: logits,probabilities,top_k,rounded,labels
      queries: 100,300,1000,3000
