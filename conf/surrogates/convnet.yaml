defaults:
  - /model@convnet: convnet
