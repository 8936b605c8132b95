"""Batches, and the sampler for lengths that are known up front."""
