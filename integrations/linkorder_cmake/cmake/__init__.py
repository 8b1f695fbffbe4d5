"""The CMake package. It is a Python package so that scikit-build-core can find it."""
