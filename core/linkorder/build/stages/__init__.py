"""The stages of `linkorder build`, which change how a target is compiled before it is ordered.

Each stage has a setting of the same name, and ends with flags that later builds keep. stage.py
is what a stage implements, sequence.py runs them, and assignment.py says which targets and
libraries get their flags. Each other file is one stage.
"""
