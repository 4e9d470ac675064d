# @package _global_
defaults:
  - /theft/solver
  - override /training: natural
  - override /model: linear

queries_per_weight: 40
oracle:
  answers: labels
extraction:
  _target_: advua.extraction.lowd_meek.LowdMeek
