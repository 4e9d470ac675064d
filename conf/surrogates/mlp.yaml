defaults:
  - /model@mlp: mlp
