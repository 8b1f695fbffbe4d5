"""Building whole projects, through adapters for their build systems.

adapter.py   what an adapter implements
graph.py     how an adapter describes a build
rules.py     what it then has to change in that build
steps.py     what `linkorder build` does with an adapter
stages/      its steps that change how targets are compiled, and flags.py their results
starter.py   what `linkorder init` does with one
"""
