"""Networks that map inputs in [0, 1] to logits."""
