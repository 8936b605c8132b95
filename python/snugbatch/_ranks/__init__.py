"""Which rank a process is, and whether all ranks follow one plan."""
