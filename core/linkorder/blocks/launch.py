"""The compiler launcher: `launch.py COMPILER ARGUMENT...`.

It is a script for the same reasons as the package's own `launch.py`. It doesn't import
`linkorder.cli`, because it starts for every compile.
"""

import os
import sys

if __name__ == "__main__":
    sys.path.append(os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__)))))

    from linkorder.blocks.notes import compile_by_note

    if not compile_by_note(sys.argv[1:]):
        from linkorder.blocks.ageing import main

        sys.exit(main(sys.argv[1:]))
