# @package _global_
defaults:
  - paper/digits@_global_

budget: 10
victims: 3 # ten trials share 38 test rows
