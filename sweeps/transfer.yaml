# @package _global_
# Tables 1 and 3, on pretrained ImageNet models; then several surrogates at once, and the request alone.
# The quick recipe takes small pictures, smaller models and one round of search. The cases are in transfer/.
defaults:
  - override /dataset: imagenet
  - override /selectors: [advua, random]

recipe:
  advua_subset_size: ${by_recipe:30,25}
  advua_finalists: ${by_recipe:1,2}
  imagenet_size: ${by_recipe:96,224}
victims: ${by_recipe:12,10}
accuracy_rows: ${by_recipe:60,1000}
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      budget: ${by_recipe:30,'10,20,30'}
      +sweeps/transfer: >-
        ${by_recipe:'resnet18_to_densenet121,resnet18_to_resnet50,two_to_resnet50,request_to_resnet50',
        'resnet50_to_vgg19,resnet50_to_densenet121,resnet50_to_resnet152,two_to_resnet152,request_to_resnet152'}
