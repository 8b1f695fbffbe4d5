"""Starts linkorder from inside a build, as a script.

`python -m` would let the files in a build's working folder shadow our imports, and would need
PYTHONPATH to survive the build system.
"""

import os
import sys

if __name__ == "__main__":
    folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != folder]
    sys.path.append(os.path.dirname(folder))

    from linkorder.cli import main

    sys.exit(main())
