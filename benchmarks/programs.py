"""The benchmark's programs: how each is built, trained and evaluated.

All are compiled by Clang 19 and linked by lld 22. Training and evaluation inputs always differ.
"""

import os
import shutil
import string
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from linkorder.support.files import write_atomically
from real_projects import fetch_debian_source

HERE = Path(__file__).parent.absolute()
LLVM = Path("/usr/lib/llvm-19")
USE_LLD = "--ld-path=/usr/bin/ld.lld-22"
JOBS = int(os.environ.get("JOBS") or os.cpu_count() or 1)
# The address map changes no code, so the plain build also serves for counting blocks.
_COMPILE_FLAGS = "-O2 -ffunction-sections -fdata-sections -fbasic-block-address-map"
_LINK_FLAGS = f"{USE_LLD} -Qunused-arguments"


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


class Command(NamedTuple):
    folder: Path
    words: list[str]

    @property
    def output(self) -> Path:
        return (self.folder / self.words[self.words.index("-o") + 1]).resolve()


class Program(NamedTuple):
    build: Callable[[Path, Path], Built]
    """Takes the source folder and the build folder."""
    source_package: str = ""
    """Empty for a program that is linked from prebuilt archives."""
    held_out: bool = False
    """No setting was tuned on it."""


def build(name: str, work: Path) -> Built:
    """The plain build. What is already there isn't built again."""
    program, source, folder = PROGRAMS[name], work / name / "source", work / name / "plain"
    if program.source_package and not source.exists():
        fetch_debian_source(program.source_package, source)
    folder.mkdir(parents=True, exist_ok=True)
    (work / name / "commands").mkdir(exist_ok=True)
    return program.build(source, folder)


def logged_commands(program_folder: Path) -> dict[Path, Command]:
    """The plain build's last compiler command for each output."""
    commands = {}
    for path in sorted((program_folder / "commands").iterdir()):
        folder, *words = path.read_text().split("\0")[:-1]
        if "-o" in words:
            command = Command(Path(folder), words)
            commands[command.output] = command
    return commands


def run(folder: Path, *command: str | Path) -> str:
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if result.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{result.stdout[-3000:]}{result.stderr[-3000:]}")
    return result.stdout


def _logger(folder: Path) -> list[str]:
    """`folder` is the plain build's, or lies inside it."""
    plain = next(path for path in (folder, *folder.parents) if path.name == "plain")
    return [str(HERE / "logged-compiler"), str(plain.with_name("commands"))]


def _link_command(folder: Path, output: Path) -> list[str]:
    words = logged_commands(folder.parent)[output.resolve()].words
    at = words.index("-o")
    return [*words[:at], *words[at + 2 :]]


def _cmake(source: Path, folder: Path, output: str, *options: str) -> list[str]:
    if not (folder / output).exists():
        logger = ";".join(_logger(folder))
        tools = ["-DCMAKE_CXX_COMPILER=clang++-19", f"-DCMAKE_EXE_LINKER_FLAGS={_LINK_FLAGS}"]
        tools += [f"-DCMAKE_CXX_{step}_LAUNCHER={logger}" for step in ("COMPILER", "LINKER")]
        run(folder, "cmake", "-GNinja", source, *tools, *options)
        run(folder, "ninja", f"-j{JOBS}", output)
    return _link_command(folder, folder / output)


def _configure(source: Path, folder: Path, *options: str) -> None:
    variables = [f"CC={' '.join(_logger(folder))} clang-19", f"CFLAGS={_COMPILE_FLAGS}"]
    run(folder, "env", *variables, f"LDFLAGS={_LINK_FLAGS}", source / "configure", *options)


def _clang(source: Path, folder: Path) -> Built:
    link = _cmake(HERE / "clang", folder, "bigclang")
    train, unseen = (
        Workload(["-O2", name], HERE / "clang") for name in ("train.cpp", "unseen.cpp")
    )
    return Built(link, folder, folder, train, unseen)


def _clang_tidy(source: Path, folder: Path) -> Built:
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


def _cppcheck(source: Path, folder: Path) -> Built:
    options = ["-DCMAKE_BUILD_TYPE=None", f"-DCMAKE_CXX_FLAGS=-DNDEBUG {_COMPILE_FLAGS}"]
    options += ["-DUSE_BUNDLED_TINYXML2=OFF", "-DCMAKE_DISABLE_PRECOMPILE_HEADERS=ON"]
    link = _cmake(source, folder, "bin/cppcheck", "-DUSE_MATCHCOMPILER=OFF", *options)
    train, unseen = (
        Workload(["-q", "--enable=warning,style,performance", name], source)
        for name in ("cli/filelister.cpp", "lib/pathmatch.cpp")
    )
    return Built(link, folder, folder / "bin", train, unseen)


def _cpython(source: Path, folder: Path) -> Built:
    if not (folder / "pybuilddir.txt").exists():
        _configure(source, folder, "OPT=-O2 -DNDEBUG -fwrapv")
        run(folder, "make", f"-j{JOBS}", "python", "pybuilddir.txt")
    # With bytecode cached, every run does the same work.
    options = ["-S", "-X", f"pycache_prefix={folder / 'pycache'}"]
    train, unseen = (
        Workload([*options, name], HERE / "workloads")
        for name in ("python_train.py", "python_unseen.py")
    )
    for workload in (train, unseen):
        workload.run(folder / "python")
    return Built(_link_command(folder, folder / "python"), folder, folder, train, unseen)


def _postgresql(source: Path, folder: Path) -> Built:
    """Every binary uses the one data folder, because its catalogues grow with each run."""
    prefix, backend = folder / "install", folder / "src/backend"
    as_user = ("unshare", "--map-user=1000", "--map-group=1000") if os.geteuid() == 0 else ()
    if not (prefix / "bin/initdb").exists():
        _configure(source, folder, f"--prefix={prefix}", "--without-readline", "--without-zlib")
        run(folder, "make", "-C", "src/backend", "generated-headers")  # In parallel, these race.
        for part in ("backend", "timezone", "backend/snowball", "pl/plpgsql", "interfaces/libpq"):
            run(folder, "make", f"-j{JOBS}", "-C", f"src/{part}", "install")
        run(folder, "make", f"-j{JOBS}", "-C", "src/bin/initdb", "install")
    if not (folder / "data").exists():
        run(folder, *as_user, prefix / "bin/initdb", "--no-sync", "--no-locale", "-Ume", "data")
    settings = ["-c", "exit_on_error=on", "-c", "log_checkpoints=off"]
    arguments = ["--single", "-F", "-D", "data", *settings, "postgres"]
    train, unseen = (
        Workload(arguments, folder, _repeated_input(name, 200, folder), as_user)
        for name in ("postgres_train.sql", "postgres_unseen.sql")
    )
    link = _link_command(folder, backend / "postgres")
    return Built(link, backend, prefix / "bin", train, unseen)


def _sqlite(source: Path, folder: Path) -> Built:
    if not (folder / "shell").exists():
        _configure(source, folder, "--disable-tcl", "--disable-readline")
        run(folder, "make", "sqlite3.c", "shell.c")
        compiler = [*_logger(folder), "clang-19"]
        for name in ("sqlite3", "shell"):
            run(folder, *compiler, *_COMPILE_FLAGS.split(), "-c", f"{name}.c", "-o", f"{name}.o")
        run(folder, *compiler, *_LINK_FLAGS.split(), "shell.o", "sqlite3.o", "-o", "shell")
    train, unseen = (
        Workload(["-bail", ":memory:"], folder, _repeated_input(name, rounds, folder))
        for name, rounds in (("sqlite_train.sql", 500), ("sqlite_unseen.sql", 50_000))
    )
    return Built(_link_command(folder, folder / "shell"), folder, folder, train, unseen)


def _vim(source: Path, folder: Path) -> Built:
    home = folder / "src"
    if not (home / "vim").exists():
        shutil.copytree(source / "src", home, dirs_exist_ok=True)  # It builds only in place.
        options = ["--with-features=huge", "--disable-gui", "--without-x", "--disable-nls"]
        _configure(home, home, *options)
        run(home, "make", f"-j{JOBS}", "vim")
    options = ["-u", "NONE", "-i", "NONE", "-N", "-n", "-es", "-S"]
    runtime = (f"VIMRUNTIME={source / 'runtime'}",)
    train, unseen = (
        Workload([*options, str(HERE / "workloads" / name)], source, runtime)
        for name in ("vim_train.vim", "vim_unseen.vim")
    )
    return Built(_link_command(folder, home / "vim"), home, home, train, unseen)


def _repeated_input(name: str, rounds: int, folder: Path) -> tuple[str, ...]:
    """A command prefix that feeds a script to a program. Its second half is repeated, with `$n`."""
    once, repeated = (HERE / "workloads" / name).read_text().split("\n\n")
    texts = (string.Template(repeated).substitute(n=number) for number in range(1, rounds + 1))
    write_atomically(folder / name, f"{once}\n{''.join(texts)}")
    return ("sh", "-c", f'exec "$@" <{name}', "sh")


PROGRAMS = {
    "postgresql": Program(_postgresql, "postgresql-15"),
    "cpython": Program(_cpython, "python3.11"),
    "cppcheck": Program(_cppcheck, "cppcheck"),
    "sqlite": Program(_sqlite, "sqlite3", held_out=True),
    "vim": Program(_vim, "vim", held_out=True),
    "clang": Program(_clang),
    "clang-tidy": Program(_clang_tidy, held_out=True),
}
