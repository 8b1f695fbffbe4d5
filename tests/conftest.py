import os
import sys
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support", "sample", "linking", "link.linking", "profiled")

# Meson, SCons and linkorder come from this environment. LLVM 19's folder has the plain names
# `clang`, `ld.lld` and `llvm-profdata`.
os.environ["PATH"] = os.pathsep.join(
    [str(Path(sys.executable).parent), "/usr/lib/llvm-19/bin", os.environ["PATH"]]
)


@pytest.fixture
def temporary_folder(tmp_path_factory, monkeypatch):
    """Takes the place of /tmp, where a killed process would leave its files."""
    folder = tmp_path_factory.mktemp("temporary")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return folder
