"""LightningModules, and the cache of their fits."""
