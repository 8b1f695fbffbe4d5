"""Helpers for the algorithms that merge chains of functions along the edges of a graph."""
