"""Runs a model to learn about it, and leaves it as it was. These modules need PyTorch."""
