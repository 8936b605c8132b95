"""Token sequences as tensors, with checks that they are what was planned."""
