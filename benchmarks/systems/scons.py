"""SCons."""

import json
import subprocess
from functools import partial
from pathlib import Path

from real_projects import fetch_debian_source, linkorder_build
from systems import RealProject, System

# gpsdecode reads only its standard input.
_GPSD_CONFIG = """\
targets:
  gpsdecode:
    train:
      - [sh, -c, 'cat "$1"/test/daemon/ublox-*.log | "$0" >/dev/null', "{target}", "@SOURCE@"]
    on_error: fail
"""


def _gpsdecode(source: Path) -> Path:
    (program,) = source.glob("gpsd-*/clients/gpsdecode")
    return program


def _build_gpsd(source: Path, build: Path, config: Path) -> list[Path]:
    options = ["manbuild=no", "python=no", "qt=no", "xgps=no", "nostrip=yes"]
    linkorder_build(source, build, config, options)
    return [_gpsdecode(source)]


def _check_gpsd(source: Path, build: Path) -> None:
    """Its own regression test, on input of a kind that training didn't see."""
    with open(source / "test/sample.aivdm", "rb") as log:
        output = subprocess.check_output([_gpsdecode(source), "-u", "-j"], stdin=log)
    expected = (source / "test/sample.aivdm.ju.chk").read_bytes()
    assert list(map(json.loads, output.splitlines())) == list(
        map(json.loads, expected.splitlines())
    )


def _project_files(names: list[str], opted_in: bool) -> dict[str, str]:
    lines = ["env = Environment()"]
    if opted_in:
        lines += ["import linkorder_scons", "linkorder_scons.generate(env)"]
    lines += [f"env.Program('build/{name}', '{name}.c')" for name in names]
    return {"SConstruct": "\n".join(lines)}


SYSTEM = System(
    projects=[
        RealProject(
            "gpsd", partial(fetch_debian_source, "gpsd"), _build_gpsd, _GPSD_CONFIG, _check_gpsd
        )
    ],
    project_files=_project_files,
    configure=lambda source, build: ["scons", "--dry-run"],
    build=lambda source, build: ["scons", "-j1"],
)
