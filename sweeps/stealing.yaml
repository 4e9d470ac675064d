# @package _global_
# Table 2, with the paper's schedule for the Iris MLP under either recipe.
defaults:
  - override /extraction: unlearning_assisted

trials: 10
trainer:
  max_epochs: 100
training:
  batch_size: 128
  learning_rate: 0.01
  decay: constant
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      queries: 100,200,300,400
