"""Epochs and saved positions, by the same rules for every sampler."""
