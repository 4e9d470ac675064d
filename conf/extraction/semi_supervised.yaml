# @package _global_
defaults:
  - /theft/learner
  - override /training: natural

queries: 250
extraction:
  _target_: advua.extraction.semi_supervised.SemiSupervised
  width: ${by_recipe:24,128}
  steps: ${by_recipe:${oc.select:recipe.semi_supervised_steps,null},50000} # null is 10,000 on pictures, else 2,000
  batch_size: ${by_recipe:16,64}
  learning_rate: 8.0e-3
  weight_decay: 0.1
  unlabelled: ${by_recipe:96,448} # rows in a step
  rotation: 1.0 # the weight of each loss; 0 leaves it out
  fixmatch: 2.0
  contrast: 1.0
  threshold: ${by_recipe:0.65,0.95} # the confidence at which FixMatch trusts a guess
  chosen: 0.6 # the share of the queries that go to typical rows, and not to random ones
  flip: ${training.flip} # whether a mirrored picture keeps its class
