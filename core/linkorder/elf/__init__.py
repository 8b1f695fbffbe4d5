"""A thin ELF layer that returns plain values."""
