defaults:
  - /model@resnet152: resnet152
