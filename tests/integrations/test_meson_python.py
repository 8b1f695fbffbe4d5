"""Wheels of the meson-python example. Isolated builds fetch their tools as a user's do."""

import shutil
import sys
import zipfile

import driver_meson
import pytest

from support import ROOT, copy_example, layout, linkorder, run

CHECK = """\
import likeness
assert likeness.levenshtein("kitten", "sitting") == likeness.hamming("abc", "xyz") == 3
assert likeness.soundex("Ashcraft") == "A261"
"""


@pytest.fixture
def source(tmp_path):
    return copy_example("meson-python", tmp_path / "my projéct", with_profiles=True)


def replace_in(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def assert_ordered(distance, sound):
    """In the source, the function that training never calls lies between two that it does."""
    assert layout(distance, ["levenshtein", "hamming", "common_prefix"])[2] == "hamming"
    assert layout(sound, ["soundex", "skeleton", "rhyme"]) == ["soundex", "rhyme", "skeleton"]


def assert_wheel_is_ordered(folder):
    (wheel,) = folder.glob("likeness-*.whl")
    zipfile.ZipFile(wheel).extractall(folder)
    assert_ordered(*sorted(folder.glob("likeness/*.so")))
    run(sys.executable, "-c", CHECK, cwd=folder)


def test_modules_are_trained_through_python(source):
    shutil.rmtree(source / "profiles")
    summary = linkorder("build", "-j1", cwd=source).stderr
    assert "_distance: affinity" in summary
    assert "_sound: startup" in summary
    assert_ordered(*sorted(source.glob("build/*.so")))


def test_isolated_build_orders_from_the_committed_profiles(source, tmp_path):
    replace_in(source / "pyproject.toml", "file:///path/to/linkorder", ROOT.as_uri())
    (source / "train.py").unlink()
    uv = shutil.which("uv")
    command = [uv, "build", "--wheel", "--python", sys.executable, "-o", tmp_path / "dist"]
    run(*command, cwd=source, env={"PATH": "/usr/bin:/bin"})
    assert_wheel_is_ordered(tmp_path / "dist")


def test_native_file_orders_an_unmodified_project_under_pips_isolation(source, tmp_path):
    replace_in(source / "pyproject.toml", ', "linkorder @ file:///path/to/linkorder"', "")
    replace_in(source / "meson.build", driver_meson.OPT_IN, "")
    native_file = linkorder("meson-native-file", cwd=source).stdout.rstrip("\n")
    command = [sys.executable, "-m", "pip", "wheel", "-w", tmp_path / "dist", source]
    run(*command, f"-Csetup-args=--native-file={native_file}")
    assert_wheel_is_ordered(tmp_path / "dist")
