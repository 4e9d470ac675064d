defaults:
  - /model@resnet18: resnet18
