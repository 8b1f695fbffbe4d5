"""Wheels of the meson-python example. Isolated builds fetch their tools as a user's do."""

import shutil
import sys
import zipfile

import driver_meson
import pytest

from support import ROOT, copy_example, layout, linkorder, run, write

CHECK = """\
import likeness
assert likeness.levenshtein("kitten", "sitting") == likeness.hamming("abc", "xyz") == 3
assert likeness.soundex("Ashcraft") == "A261"
"""

# A shared library that the modules find through their RPATH, and a folder of Python files.
HELPER = """\
subdir('helper')
install_subdir('more', install_dir: python.get_install_dir() / 'likeness', exclude_files: 'left.py')
"""
EXTRAS = {
    "helper/meson.build": "helper = shared_library('helper', 'helper.c')",
    "helper/helper.c": "int help(void) { return 1; }",
    "more/kept.py": "",
    "more/left.py": "",
    "site/sitecustomize.py": "import sys; sys.users_hook = True",
}
APPENDED = {
    "src/sound.c": "int help(void); int (*helper)(void) = help;\nint needs(void) { return OK; }",
    "pyproject.toml": '[tool.meson-python.args]\nsetup = ["-Dc_args=-DOK=NDEBUG"]\n',
    "train.py": """
import importlib.metadata, importlib.util, sys, likeness.more.kept
assert importlib.metadata.version("likeness") == "1.0" and sys.users_hook
assert not importlib.util.find_spec("likeness.more.left")
""",
}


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


def test_the_package_is_trained_as_installed(source):
    """The source tree's `likeness`, which has no extension modules, lies beside the script."""
    shutil.rmtree(source / "profiles")
    write(source, EXTRAS)
    replace_in(source / "meson.build", "buildtype=release", "buildtype=debug")
    for name, text in APPENDED.items():
        write(source, {name: (source / name).read_text() + text})
    replace_in(source / "meson.build", "foreach name", f"{HELPER}\nforeach name")
    replace_in(source / "meson.build", ".c', subdir", ".c', link_with: helper, subdir")
    summary = linkorder("build", "-j1", cwd=source, env={"PYTHONPATH": "site"}).stderr
    assert "_distance: affinity" in summary
    assert "_sound: startup" in summary
    assert_ordered(*sorted(source.glob("build/*.so")))


@pytest.mark.parametrize("folder", ["tests", "likeness"])
def test_init_finds_a_pytest_suite_beside_or_in_the_package(source, folder):
    shutil.rmtree(source / "profiles")
    (source / "linkorder.yaml").unlink()
    write(source, {f"{folder}/test_names.py": f"{CHECK}def test(): pass"})
    if folder == "likeness":
        replace_in(source / "meson.build", "_sources(", "_sources('likeness/test_names.py', ")
    linkorder("init", cwd=source)
    result = linkorder("build", "-j1", cwd=source)
    assert "2 of 2 targets ordered" in result.stderr and "warning" not in result.stderr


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
    run(*command, f"-Csetup-args=--native-file={native_file}", f"-Cbuild-dir={source}/build")
    assert_wheel_is_ordered(tmp_path / "dist")
    (wheel,) = tmp_path.glob("dist/*.whl")
    report = linkorder("report", "--wheel", wheel, "--min-match=100", cwd=source).stdout
    assert "_distance: affinity" in report and "_sound: startup" in report
