"""The built package, installed outside the checkout, does the main job in every build system."""

import os
import shutil
import sys

import pytest

from support import ROOT, copy_example, layout, run

# For each example, one of its binaries.
EXAMPLES = {
    "cargo": "target/release/word-count",
    "cmake": "build/query",
    "meson": "build/digest",
    "meson-python": "build/_sound*.so",
    "scons": "build/rpn",
}
EVERY_ORDER = """
from random_problems import random_problem
from linkorder import algorithms
for algorithm in map(algorithms.load, algorithms.BUILT_IN):
    for seed, count in enumerate([3, 60, 700]):
        print(algorithm.order(random_problem(seed, count=count), algorithm.options()))
"""


def check_installation(venv, folder):
    environment = {"PATH": f"{venv}/bin:{os.defpath}:{os.path.dirname(shutil.which('cargo'))}"}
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


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from the source distribution, which checks that too."""
    tmp_path = tmp_path_factory.mktemp("wheel")
    run("uv", "build", "--python", sys.executable, "-o", tmp_path / "dist", ROOT)
    (path,) = tmp_path.glob("dist/*.whl")
    return path


def test_wheel(wheel, tmp_path):
    venv = tmp_path / "venv"
    run("uv", "venv", "--python", sys.executable, venv)
    run("uv", "pip", "install", "--python", venv / "bin/python", wheel, "meson", "scons")
    check_installation(venv, tmp_path)


@pytest.mark.parametrize("numpy", ["numpy", "numpy==1.26.4"])
def test_the_install_is_small_and_orders_alike_on_any_numpy(wheel, tmp_path, numpy):
    python = tmp_path / "venv/bin/python"
    run("uv", "venv", "--python", sys.executable, tmp_path / "venv")
    run("uv", "pip", "install", "--compile-bytecode", "--python", python, wheel, numpy)
    files = tmp_path.glob("venv/lib/**/*")
    assert sum(path.stat().st_size for path in files) < 110e6
    ours, theirs = (
        run(interpreter, "-c", EVERY_ORDER, cwd=ROOT / "tests/algorithms").stdout
        for interpreter in (sys.executable, python)
    )
    assert ours == theirs
