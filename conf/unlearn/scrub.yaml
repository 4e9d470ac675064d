defaults:
  - finetune

_target_: advua.unlearning.scrub.SCRUB
forget_epochs: 3 # the first so many epochs open with a pass over the forgotten rows
alpha: 0.001 # the weight of following the original on retained rows
gamma: 0.99 # and of their cross-entropy
temperature: 4.0
