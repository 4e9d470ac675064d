# @package _global_
defaults:
  - common

queries: 1000
extraction:
  hidden: [128, 128] # of the copy, an MLP; or on pictures a convnet of this width
  width: 32
  pretrained: null # a timm model to start from, such as resnet18.a1_in1k
  steps: null # 1,500, or 40 passes over the answers if that is more
  batch_size: 128
  learning_rate: 5.0e-3
  weight_decay: 0.3
