defaults:
  - timm

_target_: advua.models.standard.standard
name: vgg19
