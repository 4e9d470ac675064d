defaults:
  - /model@vgg_small: vgg_small
