defaults:
  - /model@densenet121: densenet121
