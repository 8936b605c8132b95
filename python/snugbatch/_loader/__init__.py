"""The `Loader`, which owns the data, the sampler, the collator and the position. It needs PyTorch."""
