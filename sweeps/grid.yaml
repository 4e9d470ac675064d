# @package _global_
# Data sets x architectures x budgets x epsilon: 36 jobs on 4 models.
hydra:
  mode: MULTIRUN
  sweeper:
    params: # what changes the model comes last, so the first jobs train different ones side by side
      budget: 10,50,100
      epsilon: 2/255,4/255,8/255
      dataset: cifar10,svhn
      model: convnet,resnet18
