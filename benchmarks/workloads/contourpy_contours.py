"""python contourpy_contours.py SOURCE MODULE: contours a surface with an uninstalled module."""

import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location

import numpy as np

source, module = sys.argv[1:]
sys.path.insert(0, f"{source}/lib")
sys.dont_write_bytecode = True
spec = spec_from_file_location("contourpy._contourpy", module)
assert spec and spec.loader
sys.modules[spec.name] = module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])

x, y = np.meshgrid(np.linspace(-3, 3, 200), np.linspace(-3, 3, 200))
generator = import_module("contourpy").contour_generator(x, y, np.sin(3 * x) * np.cos(2 * y))
for level in np.linspace(-0.9, 0.8, 18):
    generator.lines(level)
    generator.filled(level, level + 0.1)
