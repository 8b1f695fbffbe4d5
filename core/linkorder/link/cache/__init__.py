"""Reuses a target's last ordered link, so that a relink runs the linker only once.

A relink has to give the very bytes that a clean build would. So it is accepted only if a clean
build is sure to arrive at the same recipe. docs/internals.md lists the checks. `save.py` notes
what they need, and `reuse.py` makes them.
"""
