# @package _global_
# Appendix E.2.7: a vision transformer, adversarially fine-tuned on a fifth of CIFAR-10.
defaults:
  - override /dataset: cifar10
  - override /model: vit
  - override /selectors: [advua, knn, random]
  - override /attacks: [pgd]

victims: ${by_recipe:15,30}
accuracy_rows: ${by_recipe:300,1000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: 50,100
