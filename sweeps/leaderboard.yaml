# @package _global_
# Every unlearner: forgetting, accuracy, time, and the attack's success. sisa and retrain train once for each request,
# so the quick recipe takes the digits. See docs/unlearners.md.
defaults:
  - override /selectors: [influence]
  - override /attacks: [pgd]

budget: ${by_recipe:40,100}
forgetting: true
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      dataset: ${by_recipe:digits,'cifar10,svhn'}
      unlearn: first_order,second_order,unrolling_sgd,finetune,neggrad_plus,scrub,salun,ssd,sisa,retrain
