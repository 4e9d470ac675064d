# @package _global_
# Appendix E.2.7. Fine-tuning has its own schedule, whatever the data set.
model:
  _target_: advua.models.timm_model.timm_model
  name: ${recipe.vit.name}
  pretrained: true
  size: ${recipe.vit.size}
recipe:
  cifar10_share: 0.2
  attack_ramp: 0.5 # the whole bound from the first step wrecks the pretrained features
trainer:
  gradient_clip_val: 1.0
  max_epochs: ${recipe.vit.epochs}
training:
  batch_size: 64
  optimizer: adam
  learning_rate: ${recipe.vit.learning_rate}
  weight_decay: 0.05
  decay: triangle
