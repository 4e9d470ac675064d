"""Data sets, held as tensors."""
