"""Copying a model from its answers. A method is the class in the file of its name."""
