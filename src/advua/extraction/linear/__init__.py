"""What the two attacks on linear models share."""
