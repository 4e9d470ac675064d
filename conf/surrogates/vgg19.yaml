defaults:
  - /model@vgg19: vgg19
