"""The compiled extension: one submodule for each file in python/bindings."""

#: The release, as its three numbers with dots between them.
__version__: str
