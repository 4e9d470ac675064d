# @package _global_
# The lecture's tables and claims. The cases are in extraction/.
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      +sweeps/extraction: >-
        softmax,mlp,lowd_meek,relu_25k,relu_50k,relu_100k,relu_100k_float32,semi_supervised_svhn,semi_supervised_cifar10
