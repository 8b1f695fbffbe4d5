"""Profiles: what ran, keyed by function names."""
