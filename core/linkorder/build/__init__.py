"""Building whole projects, through adapters for their build systems.

adapter.py   what an adapter implements
graph.py     how an adapter describes a build
rules.py     what it then has to change in that build
steps.py     what `linkorder build` does with an adapter
stages/      the steps of `linkorder build` that change how targets are compiled, such as PGO
flags.py     the compiler flags that those stages leave for later builds
starter.py   what `linkorder init` does with an adapter
"""
