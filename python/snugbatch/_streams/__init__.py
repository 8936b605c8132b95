"""Samplers for sources that are read as they come."""
