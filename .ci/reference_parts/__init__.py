"""The parts of .ci/reference.py."""
