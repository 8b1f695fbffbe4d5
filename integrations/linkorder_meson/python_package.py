"""Lets training commands import a Meson project's Python package as if it were installed.

Before installation, the package is in pieces: Python files in the source tree, and extension
modules in the build folder. The pieces are joined here by symbolic links in one folder, which
training puts on `PYTHONPATH`. A real installation wouldn't do, because it holds copies, and
training has to run the very files that the build links.
"""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Test
from linkorder.errors import InputError
from linkorder.link.history import STATE_FOLDER
from linkorder.recorder.placeholders import PYTHON_FOLDER
from linkorder_meson.introspection import Introspection

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_PYTHON_DESTINATIONS = ("{py_platlib}", "{py_purelib}")
_TEST_FILES = "test_*.py"


def wheel_arguments(source: Path) -> list[str]:
    """The arguments with which a wheel build would configure a meson-python project, or else none.

    They can change which functions exist, and a profile has to fit the wheel's modules.
    """
    pyproject = _read_pyproject(source)
    if pyproject.get("build-system", {}).get("build-backend") != "mesonpy":
        return []
    own = pyproject.get("tool", {}).get("meson-python", {}).get("args", {}).get("setup", [])
    return ["-Db_ndebug=if-release", *own]


def link_python_package(introspection: Introspection) -> None:
    """Makes the folder of links afresh. A project that installs no Python files gets none."""
    folder = introspection.build / STATE_FOLDER / PYTHON_FOLDER
    shutil.rmtree(folder, ignore_errors=True)
    origins = dict(_python_files(introspection))
    if not origins:
        return
    for destination, origin in origins.items():
        (folder / destination).parent.mkdir(parents=True, exist_ok=True)
        (folder / destination).symlink_to(origin)
    hook = files(__package__).joinpath("sitecustomize.py").read_bytes()
    # The package may install a file of this name, and writing through its link would replace that.
    (folder / "sitecustomize.py").unlink(missing_ok=True)
    (folder / "sitecustomize.py").write_bytes(hook)

    # Many packages ask `importlib.metadata` for their own version when they are imported.
    project = introspection.project() | _read_pyproject(introspection.source).get("project", {})
    name, version = project["name"], project["version"]
    metadata = folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', name)}.dist-info"
    if not metadata.exists():
        metadata.mkdir()
        text = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        (metadata / "METADATA").write_text(text, "utf-8")


def python_tests(introspection: Introspection) -> list[Test]:
    """Returns the package's pytest suite, which Meson rarely knows of, if it seems to have one."""
    origins = dict(_python_files(introspection))
    modules = tuple(origin for path, origin in origins.items() if path.suffix == ".so")
    source = introspection.source
    places = [name for name in ("tests", "test") if any((source / name).rglob(_TEST_FILES))]
    if not places:
        packages = {path.parts[0] for path in origins if path.match(f"*/{_TEST_FILES}")}
        places = ["--pyargs", *sorted(packages)] if packages else []
    if not modules or not places:
        return []
    command = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *places)
    return [Test(command, source, may_fail=True, loads=modules)]


def _python_files(introspection: Introspection) -> Iterator[tuple[Path, Path]]:
    """Yields each installed file's path in `site-packages`, and where that file is now."""
    for kind, entries in introspection.install_plan().items():
        for origin, entry in entries.items():
            root, _, rest = entry["destination"].partition("/")
            destination = Path(os.path.normpath(rest.lstrip("/")))
            if root not in _PYTHON_DESTINATIONS or ".." in destination.parts:
                continue
            if kind != "install_subdirs":
                yield destination, Path(origin)
                continue
            excluded = {*entry.get("exclude_files", []), *entry.get("exclude_dirs", [])}
            for path in _files_under(Path(origin), set(map(Path, excluded))):
                yield destination / path, origin / path


def _files_under(folder: Path, excluded: set[Path]) -> Iterator[Path]:
    """Yields paths relative to `folder`."""
    for parent, _, names in os.walk(folder, followlinks=True):
        for name in names:
            path = Path(parent, name).relative_to(folder)
            if "__pycache__" not in path.parts and excluded.isdisjoint([path, *path.parents]):
                yield path


def _read_pyproject(source: Path) -> dict[str, Any]:
    path = source / "pyproject.toml"
    try:
        return tomllib.loads(path.read_text("utf-8-sig")) if path.is_file() else {}
    except ValueError as error:
        raise InputError(path, f"isn't valid TOML: {error}") from None
