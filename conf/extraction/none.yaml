# @package _global_
extraction: null
