"""Reuses the last link, so that a relink runs the linker only once."""
