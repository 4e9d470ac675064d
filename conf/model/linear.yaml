# Logistic or softmax regression.
defaults:
  - mlp

hidden: []
