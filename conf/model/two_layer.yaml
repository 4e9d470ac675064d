# One hidden layer of ReLUs.
defaults:
  - mlp

hidden: [32]
