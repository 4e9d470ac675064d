# @package _global_
# Appendix E.2.7: a vision transformer, adversarially fine-tuned on a fifth of CIFAR-10.
victims: ${by_recipe:15,30}
accuracy_rows: ${by_recipe:300,1000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: cifar10
      model: vit
      selectors: "[advua,knn,random]"
      attacks: "[pgd]"
      budget: 50,100
