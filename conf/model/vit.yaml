# @package _global_
# Appendix E.2.7. Fine-tuning has its own schedule, whatever the data set.
model:
  _target_: advua.models.timm_model.timm_model
  name: ${recipe.vit.name}
  pretrained: true
  size: ${recipe.vit.size}
recipe:
  cifar10_share: 0.2
trainer:
  max_epochs: ${recipe.vit.epochs}
training:
  batch_size: 64
  optimizer: adam
  learning_rate: ${recipe.vit.learning_rate}
  weight_decay: 0.05
  decay: triangle
