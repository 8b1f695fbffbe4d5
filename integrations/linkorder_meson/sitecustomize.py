"""Makes the packages in this file's folder win over all others of the same name.

linkorder copies this file into the folder where it assembles a project's Python package for
training, and Python runs it at start-up. `PYTHONPATH` alone isn't enough. Python looks first in the
folder of the script, where the source tree has the package without its extension modules. An
editable installation would come first too.
"""

import os
import sys
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location

FOLDER = os.path.dirname(os.path.abspath(__file__))


class AssembledPackageFinder:
    @staticmethod
    def find_spec(
        name: str, path: "Sequence[str] | None" = None, target: object = None
    ) -> "ModuleSpec | None":
        places = [FOLDER] if path is None else [one for one in path if one.startswith(FOLDER)]
        spec = PathFinder.find_spec(name, places)
        if spec is None or spec.origin is None:  # Python has to merge a namespace package's parts.
            return None
        if isinstance(spec.loader, ExtensionFileLoader):
            # A module finds the project's shared libraries relative to its place in the build.
            return spec_from_file_location(name, os.path.realpath(spec.origin))
        return spec


def run_hidden_sitecustomize() -> None:
    """Runs the `sitecustomize` that Python would have found without this one."""
    spec = PathFinder.find_spec(__name__, [path for path in sys.path if path != FOLDER])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    run_hidden_sitecustomize()
    sys.meta_path.insert(0, AssembledPackageFinder)
