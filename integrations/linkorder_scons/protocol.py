"""The environment variables through which the adapter speaks to the code inside SCons."""

LIST_VARIABLE = "LINKORDER_SCONS_LIST"
"""Write the targets to this file, and build nothing."""
DESCRIBE_VARIABLE = "LINKORDER_SCONS_DESCRIBE"
"""Write the toolchain to this file, and build nothing."""
DRIVEN_VARIABLE = "LINKORDER_SCONS_DRIVEN"
"""`linkorder build` is building, and has shown the warnings about the YAML already."""
