"""The steps of `relu_exact`, which reads a network off the kinks in its logits."""
