# @package _global_
defaults:
  - /theft/solver
  - override /training: natural
  - override /model: two_layer

queries_per_weight: 2
oracle:
  answers: logits
  precision: float64
extraction:
  _target_: advua.extraction.relu_exact.ReluExact
  hidden: ${oc.select:model.hidden,null} # the attacker knows the architecture
