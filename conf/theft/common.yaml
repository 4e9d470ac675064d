# @package _global_
# What every extraction shares. docs/extraction.md explains each setting.
oracle:
  answers: probabilities # or logits, top_k, rounded, labels
  decimals: 2
  top_k: 3
  precision: float32 # or float64, in which the target then computes
queries_per_weight: 1 # of the target; the budget where queries is null
pool: 1.0 # the share of the training inputs that the attacker holds, where it needs any
