"""The benchmark's programs: how each is built, trained and evaluated.

All are compiled by Clang 19 and linked by lld 22. Training and evaluation inputs always differ.
"""

import os
import shlex
import shutil
import string
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from real_projects import fetch_debian_source

HERE = Path(__file__).parent.absolute()
LLVM = Path("/usr/lib/llvm-19")
USE_LLD = "--ld-path=/usr/bin/ld.lld-22"
JOBS = f"-j{os.environ.get('JOBS', os.cpu_count())}"


class Workload(NamedTuple):
    arguments: list[str]
    folder: Path
    prefix: tuple[str, ...] = ()
    as_user: tuple[str, ...] = ()
    """Starts a program that refuses to run as root."""

    def command(self, binary: Path | str, tool: Sequence[str] = ()) -> list[str]:
        """It may be run from any folder."""
        setting = [
            "env",
            "-C",
            str(self.folder),
            "-u",
            "PYTHONDONTWRITEBYTECODE",
            "PYTHONHASHSEED=0",
        ]
        return [*self.as_user, *setting, *self.prefix, *tool, str(binary), *self.arguments]

    def run(self, binary: Path, tool: Sequence[str] = ()) -> str:
        return run(self.folder, *self.command(binary, tool))


class Built(NamedTuple):
    link: list[str]
    """The link command, less its `-o`."""
    link_folder: Path
    home: Path
    """Where a binary has to be, to find its data."""
    train: Workload
    unseen: Workload


class Program(NamedTuple):
    build: Callable[[Path, Path, list[str]], Built]
    """Takes the source folder, the build folder and extra compile flags."""
    source_package: str = ""
    """Empty for a program that is linked from prebuilt archives."""
    held_out: bool = False
    """No setting was tuned on it."""


def build(name: str, work: Path, flavour: str = "plain", flags: Sequence[str] = ()) -> Built:
    program, source, folder = PROGRAMS[name], work / name / "source", work / name / flavour
    if program.source_package and not source.exists():
        fetch_debian_source(program.source_package, source)
    folder.mkdir(parents=True, exist_ok=True)
    return program.build(source, folder, ["-ffunction-sections", "-fdata-sections", *flags])


def run(folder: Path, *command: str | Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
    return result.stdout


def _link_command(commands: str, output: str) -> list[str]:
    """The last of a build tool's commands that links `output`."""
    line = [line for line in commands.splitlines() if f" -o {output} " in f"{line} "][-1]
    words = shlex.split(next(part for part in line.split("&&") if f" -o {output}" in part))
    at = words.index("-o")
    return [*words[:at], *words[at + 2 :], USE_LLD]


def _cmake(source: Path, folder: Path, flags: list[str], output: str, *options: str) -> list[str]:
    if not (folder / "build.ninja").exists():
        tools = ["-DCMAKE_CXX_COMPILER=clang++-19", f"-DCMAKE_EXE_LINKER_FLAGS={USE_LLD}"]
        tools.append(f"-DCMAKE_CXX_FLAGS={' '.join(flags)}")
        run(folder, "cmake", "-GNinja", source, *tools, *options)
    run(folder, "ninja", JOBS, output)
    return _link_command(run(folder, "ninja", "-t", "commands", output), output)


def _configure(source: Path, folder: Path, flags: list[str], *options: str) -> None:
    if not (folder / "config.status").exists():
        variables = ["CC=clang-19", f"CFLAGS={' '.join(flags)}"]
        variables.append(f"LDFLAGS={' '.join([*flags, USE_LLD, '-Qunused-arguments'])}")
        run(folder, source / "configure", *variables, *options)


def _clang(source: Path, folder: Path, flags: list[str]) -> Built:
    link = _cmake(HERE / "clang", folder, [], "bigclang")
    train, unseen = (
        Workload(["-O2", name], HERE / "clang") for name in ("train.cpp", "unseen.cpp")
    )
    return Built(link, folder, folder, train, unseen)


def _clang_tidy(source: Path, folder: Path, flags: list[str]) -> Built:
    run(folder, "clang++-19", "-O2", "-c", HERE / "clang-tidy/main.cpp")
    archives = [str(path) for path in sorted(LLVM.glob("lib/libclang[A-Z]*.a"))]
    archives += run(folder, "llvm-config-19", "--link-static", "--libfiles").split()
    link = ["clang++-19", USE_LLD, "-Wl,--gc-sections", "main.o"]
    link += [path for path in archives if "Daemon" not in path]
    link += ["-lz", "-lzstd", "-ltinfo", "-lz3"]
    checks = "--checks=-*,bugprone-*,modernize-*,performance-*,clang-analyzer-core.*"
    compiler = ["--", f"-resource-dir={LLVM}/lib/clang/19"]
    train, unseen = (
        Workload([checks, name, *compiler], HERE / "clang") for name in ("train.cpp", "unseen.cpp")
    )
    return Built(link, folder, folder, train, unseen)


def _cppcheck(source: Path, folder: Path, flags: list[str]) -> Built:
    options = ["-DCMAKE_BUILD_TYPE=None", "-DUSE_MATCHCOMPILER=OFF", "-DUSE_BUNDLED_TINYXML2=OFF"]
    link = _cmake(source, folder, ["-O2", "-DNDEBUG", *flags], "bin/cppcheck", *options)
    shutil.copytree(source / "cfg", folder / "bin/cfg", dirs_exist_ok=True)
    train, unseen = (
        Workload(["-q", "--enable=warning,style,performance", name], source)
        for name in ("cli/filelister.cpp", "lib/pathmatch.cpp")
    )
    return Built(link, folder, folder / "bin", train, unseen)


def _cpython(source: Path, folder: Path, flags: list[str]) -> Built:
    _configure(source, folder, flags, "OPT=-O2 -DNDEBUG -fwrapv")
    run(folder, "make", JOBS, "python", "pybuilddir.txt")
    link = _link_command(run(folder, "make", "-n", "-W", "Programs/python.o", "python"), "python")
    # With bytecode cached, every run does the same work.
    options = ["-S", "-X", f"pycache_prefix={folder / 'pycache'}"]
    train, unseen = (
        Workload([*options, name], HERE / "workloads")
        for name in ("python_train.py", "python_unseen.py")
    )
    for workload in (train, unseen):
        workload.run(folder / "python")
    return Built(link, folder, folder, train, unseen)


def _postgresql(source: Path, folder: Path, flags: list[str]) -> Built:
    prefix, backend = folder / "install", folder / "src/backend"
    as_user = ("unshare", "--user") if os.geteuid() == 0 else ()
    options = [f"--prefix={prefix}", "--without-readline", "--without-zlib"]
    _configure(source, folder, ["-O2", *flags], *options)
    if not (folder / "data").exists():
        for part in ("backend", "timezone", "backend/snowball", "pl/plpgsql", "interfaces/libpq"):
            run(folder, "make", JOBS, "-C", f"src/{part}", "install")
        run(folder, "make", JOBS, "-C", "src/bin/initdb", "install")
        run(folder, *as_user, prefix / "bin/initdb", "--no-sync", "--no-locale", "-Ume", "data")
    commands = run(backend, "make", "-n", "-W", "main/objfiles.txt", "postgres")
    workloads = []
    for name in ("postgres_train.sql", "postgres_unseen.sql"):
        once, repeated = (HERE / "workloads" / name).read_text().split("\n\n")
        rounds = (string.Template(repeated).substitute(n=number) for number in range(1, 201))
        (folder / name).write_text(f"{once}\n{''.join(rounds)}")
        arguments = ["--single", "-F", "-D", "data", "-c", "exit_on_error=on", "postgres"]
        workloads.append(
            Workload(arguments, folder, ("sh", "-c", f'exec "$@" <{name}', "sh"), as_user)
        )
    return Built(_link_command(commands, "postgres"), backend, prefix / "bin", *workloads)


PROGRAMS = {
    "clang": Program(_clang),
    "cppcheck": Program(_cppcheck, "cppcheck"),
    "cpython": Program(_cpython, "python3.11"),
    "postgresql": Program(_postgresql, "postgresql-15", held_out=True),
    "clang-tidy": Program(_clang_tidy, held_out=True),
}
