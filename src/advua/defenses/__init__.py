"""A defence stands in front of an unlearner. It sees requests and training rows, and never a victim."""
