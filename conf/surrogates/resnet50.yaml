defaults:
  - /model@resnet50: resnet50
