# @package _global_
defaults:
  - /theft/learner
  - override /training: natural

oracle:
  answers: labels
extraction:
  _target_: advua.extraction.retraining.Retraining
  source: auto # the attacker's data for pictures, else synthetic
