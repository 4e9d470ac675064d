# @package _global_
defaults:
  - /theft/learner
  - override /training: natural
  - override /dataset: iris

queries: 100
pool: 0.1
budget: 5
oracle:
  answers: labels
extraction:
  _target_: advua.extraction.unlearning_assisted.UnlearningAssisted
  rows: ${budget}
  rate: ${oc.select:unlearn.rate,0.01} # at which the attacker's substitute unlearns
