"""Samples that are too long: `cut_long`, and a data set whose samples are truncated or split to fit a budget."""
