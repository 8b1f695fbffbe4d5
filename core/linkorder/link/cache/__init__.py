"""Reuses a target's last ordered link, so that a relink runs the linker only once.

A relink has to give the very bytes that a clean build would. So it is accepted only if a clean
build is sure to arrive at the same recipe, which takes three checks:

1. The key is the same: the command, what the driver makes of it, the settings and the profile.
2. The linker reads the same files, and those that changed still hold their profiled code in
   sections of the same shape (`inputs.py`).
3. The new binary has the same profiled symbols, in the same sequence and size classes
   (`fingerprint.py`).

`save.py` notes what these checks need, and `reuse.py` makes them.
"""
