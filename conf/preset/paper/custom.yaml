# @package _global_
defaults:
  - quick/custom@_global_

trainer:
  max_epochs: 100
training:
  epoch_rows: null
