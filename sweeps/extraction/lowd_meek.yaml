# @package _global_
defaults:
  - override /extraction: lowd_meek
