"""One link, from the build's command to a checked, ordered binary.

Start at `launcher.py`, which decides whether to order, and `steps.py`, which lists the steps.
"""
