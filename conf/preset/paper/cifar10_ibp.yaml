# @package _global_
defaults:
  - _self_
  - /model: ibp_small

trainer:
  max_epochs: 1400 # 350,000 steps
  check_val_every_n_epoch: 10
training:
  batch_size: 200
  optimizer: adam
  learning_rate: 0.001
  weight_decay: 0
  decay: step
  milestones: [0.5714286, 0.7142857, 0.8571429] # steps 200,000, 250,000 and 300,000
  shift: 4
  flip: true
