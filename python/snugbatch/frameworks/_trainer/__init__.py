"""The parts of `snugbatch.frameworks.transformers`. hooks.py has the Trainer, and calls on the rest."""
