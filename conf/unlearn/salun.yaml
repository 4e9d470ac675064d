defaults:
  - finetune

_target_: advua.unlearning.salun.SalUn
salient: 0.5 # the share of the weights that may move
