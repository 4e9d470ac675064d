"""Selectors propose training rows; `advua.study` enforces the pool and the budget."""
