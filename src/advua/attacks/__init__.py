"""Attacks propose inputs; `aim` bounds them, and `advua.study.verdict` judges them."""
