"""The user's own data: an .npz file, a CSV file, or class folders of images."""
