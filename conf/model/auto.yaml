# convnet on images, mlp on a table.
defaults:
  - convnet
  - mlp

_target_: advua.models.auto.auto
