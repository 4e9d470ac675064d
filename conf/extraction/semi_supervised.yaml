# @package _global_
defaults:
  - /theft/learner
  - override /training: natural

queries: 250
extraction:
  _target_: advua.extraction.semi_supervised.SemiSupervised
  width: ${by_recipe:24,128}
  steps: ${by_recipe:${oc.select:recipe.semi_supervised_steps,4000},50000}
  batch_size: 32
  weight_decay: 0.05
  unlabelled: ${by_recipe:96,448} # rows in a step
  rotation: 1.0 # the weight of each loss; 0 leaves it out
  fixmatch: 1.0
  threshold: 0.8 # the confidence at which FixMatch trusts a guess
  chosen: 0.6 # the share of the queries that go to typical rows, and not to random ones
  flip: ${training.flip} # whether a mirrored picture keeps its class
