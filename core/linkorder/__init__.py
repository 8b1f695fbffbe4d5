"""Orders the functions of native programs at link time."""

__version__ = "0.3.0"
