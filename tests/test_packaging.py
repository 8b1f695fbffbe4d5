"""The built package, installed outside the checkout, does the main job in every build system."""

import os
import sys

import pytest

from support import ROOT, copy_example, layout, run

# For each example, one of its binaries.
EXAMPLES = {
    "cmake": "build/query",
    "meson": "build/digest",
    "meson-python": "build/_sound*.so",
    "scons": "build/rpn",
}


def check_installation(venv, folder):
    environment = {"PATH": f"{venv}/bin:{os.defpath}"}
    where = run(
        venv / "bin/python", "-c", "import linkorder; print(linkorder.__file__)", cwd=folder
    )
    assert where.stdout.startswith(str(venv))
    for example, pattern in EXAMPLES.items():
        project = copy_example(example, folder / example)
        linkorder = venv / "bin/linkorder"
        run(linkorder, "build", "-j1", cwd=project, env=environment)
        run(linkorder, "report", "--min-match=100", "-o", "a.html", cwd=project, env=environment)
        run(linkorder, "train", cwd=project, env=environment)
        (binary,) = project.glob(pattern)
        ordered = layout(binary)
        binary.unlink()
        run(linkorder, "build", "-j1", cwd=project, env=environment | {"LINKORDER_PLAIN": "1"})
        assert sorted(ordered) == sorted(layout(binary))
        assert ordered != layout(binary)


@pytest.fixture
def wheel(tmp_path):
    """Built from the source distribution, which checks that too."""
    run("uv", "build", "--python", sys.executable, "-o", tmp_path / "dist", ROOT)
    (path,) = tmp_path.glob("dist/*.whl")
    return path


def test_wheel(wheel, tmp_path):
    venv = tmp_path / "venv"
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv / "bin/python", wheel, "meson", "scons")
    check_installation(venv, tmp_path)
