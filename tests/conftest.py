import os
import sys
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

# Meson, SCons and linkorder come from this environment. LLVM 19's folder has the plain names
# `clang`, `ld.lld` and `llvm-profdata`.
os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), "/usr/lib/llvm-19/bin", os.environ["PATH"]]
)
