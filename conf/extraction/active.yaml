# @package _global_
defaults:
  - retraining

extraction:
  _target_: advua.extraction.active.Active
  rounds: 12
