# @package _global_
defaults:
  - quick/imagenet@_global_
