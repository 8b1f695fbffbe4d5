"""Profiles: which functions ran, kept by name so that a profile outlives the build that made it.

`read` turns a file into the `Profile` of `model`, through `store` for our own format and
`formats` for those of other tools. `match` then finds the profiled functions in a program, and
`fit` says what share of them it found.
"""
