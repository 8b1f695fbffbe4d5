"""Measures programs against each other."""
