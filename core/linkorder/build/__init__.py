"""Building whole projects, through adapters for their build systems.

adapter.py is what an adapter implements, plan.py what it installs in a build, and stages.py
what `linkorder build` does with it.
"""
