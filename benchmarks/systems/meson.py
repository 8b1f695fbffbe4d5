"""Meson and meson-python."""

import os
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from real_projects import fetch_debian_source, linkorder_build
from systems import RealProject, System
from timing import LINKORDER

_WORKLOADS = Path(__file__).parent.parent / "workloads"

_HARFBUZZ_CONFIG = f"""\
targets:
  harfbuzz:
    train:
      - - "{{python}}"
        - "{_WORKLOADS}/harfbuzz_shape.py"
        - "{{target}}"
        - "@SOURCE@/perf/fonts/Roboto-Regular.ttf"
        - "@SOURCE@/perf/texts/en-thelittleprince.txt"
    on_error: fail
"""
_CONTOURPY = "contourpy==1.3.3"
_CHEAPLY = ["-Csetup-args=-Doptimization=0", "-Ccompile-args=-j1"]
_CONTOURPY_CONFIG = f"""\
targets:
  _contourpy:
    train:
      - ["{{python}}", "{_WORKLOADS}/contourpy_contours.py", "@SOURCE@", "{{target}}"]
    on_error: fail
"""
_CIRCLE = """\
import contourpy, numpy
x, y = numpy.meshgrid(numpy.linspace(-2, 2, 99), numpy.linspace(-2, 2, 99))
(line,) = contourpy.contour_generator(x, y, numpy.hypot(x, y), name="mpl2014").lines(1.0)[0]
assert numpy.allclose(numpy.hypot(*line.T), 1, atol=0.001)
"""


def _build_harfbuzz(source: Path, build: Path, config: Path) -> list[Path]:
    options = ["--buildtype=plain", "--auto-features=disabled", "--wrap-mode=nodownload"]
    linkorder_build(source, build, config, [*options, "-Dtests=disabled"])
    return [(build / "src/libharfbuzz.so").resolve()]


def _check_harfbuzz(source: Path, build: Path) -> None:
    unseen = [source / "perf/fonts/Amiri-Regular.ttf", source / "perf/texts/fa-words.txt"]
    command = [sys.executable, _WORKLOADS / "harfbuzz_shape.py", build / "src/libharfbuzz.so"]
    glyphs, missing = map(int, subprocess.check_output(list(map(str, [*command, *unseen]))).split())
    assert glyphs > 200 and missing == 0, (glyphs, missing)


def _fetch_contourpy(destination: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "-q", "--no-deps", "--no-binary=contourpy", "-d", folder]
        cheaply = os.environ | {"CXXFLAGS": "-O0"}  # pip builds the project to learn its name.
        subprocess.run(
            [sys.executable, "-m", "pip", *download, _CONTOURPY], env=cheaply, check=True
        )
        (archive,) = Path(folder).glob("*.tar.gz")
        shutil.unpack_archive(archive, folder)
        shutil.move(str(archive).removesuffix(".tar.gz"), destination)


def _build_contourpy(source: Path, build: Path, config: Path) -> list[Path]:
    """Build a wheel, train, and build it again. Isolation would compile everything twice."""
    tools = build / "tools"
    pip = [sys.executable, "-m", "pip", "-q"]
    if not tools.exists():
        subprocess.run([*pip, "install", "--target", tools, "pybind11"], check=True)
    native_file = subprocess.check_output(
        [LINKORDER, "meson-native-file", f"--config={config}"], text=True
    ).strip()
    settings = [
        f"-Cbuild-dir={build / 'meson'}",
        f"-Csetup-args=--native-file={native_file}",
        f"-Csetup-args=-Dpkg_config_path={tools / 'pybind11/share/pkgconfig'}",
        *_CHEAPLY,
    ]
    wheel = [*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", str(build), *settings]
    wheel.append(str(source))
    subprocess.run(wheel, check=True)
    subprocess.run([LINKORDER, "train", "-B", build], check=True)
    subprocess.run(wheel, check=True)
    shutil.unpack_archive(next(build.glob("*.whl")), build / "unpacked", "zip")
    return list(build.glob("unpacked/contourpy/*.so"))


def _check_contourpy(source: Path, build: Path) -> None:
    subprocess.run([sys.executable, "-c", _CIRCLE], cwd=build / "unpacked", check=True)


def _project_files(names: list[str], opted_in: bool) -> dict[str, str]:
    lines = ["project('many', 'c')"]
    if opted_in:
        lines.append("meson.add_postconf_script(find_program('linkorder'), 'meson-enable')")
    lines += [f"executable('{name}', '{name}.c')" for name in names]
    return {"meson.build": "\n".join(lines)}


SYSTEM = System(
    projects=[
        RealProject(
            "harfbuzz",
            partial(fetch_debian_source, "harfbuzz"),
            _build_harfbuzz,
            _HARFBUZZ_CONFIG,
            _check_harfbuzz,
        ),
        RealProject(
            "contourpy", _fetch_contourpy, _build_contourpy, _CONTOURPY_CONFIG, _check_contourpy
        ),
    ],
    project_files=_project_files,
    configure=lambda source, build: [
        "meson",
        "setup",
        "--buildtype=plain",
        str(build),
        str(source),
    ],
    build=lambda source, build: ["ninja", "-C", str(build), "-j1"],
)
