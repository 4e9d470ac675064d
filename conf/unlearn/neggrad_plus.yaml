defaults:
  - finetune

_target_: advua.unlearning.neggrad_plus.NegGradPlus
beta: 0.95 # the weight of the retained rows; the forgotten ones have the rest
