"""linkorder for CMake."""

from linkorder_cmake.adapter import CMakeAdapter

ADAPTER = CMakeAdapter()
