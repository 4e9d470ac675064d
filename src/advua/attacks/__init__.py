"""Attacks propose inputs; `advua.study.verdict` bounds and judges them."""
