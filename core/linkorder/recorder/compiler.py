"""Compiles the recorder's runtime on first use, into a per-user cache."""

import hashlib
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from linkorder.elf.file import EM_AARCH64, EM_X86_64, ElfFile
from linkorder.errors import LinkOrderError
from linkorder.support.files import cache_folder, write_atomically

MACHINES = {EM_X86_64: "x86_64", EM_AARCH64: "aarch64"}
LIBRARY_PREFIX = "linkorder-recorder-"
_SOURCES = Path(__file__).with_name("runtime")
_FLAGS = (
    *("-x", "c", "-std=gnu11", "-O2", "-shared", "-fPIC", "-fvisibility=hidden"),
    *("-ffreestanding", "-nostdlib", "-fno-stack-protector", "-mgeneral-regs-only"),
    *("-fasynchronous-unwind-tables", "-Wl,--eh-frame-hdr", "-Wl,-z,defs", "-Wl,-z,initfirst"),
)
_MACHINE_FLAGS = {
    "x86_64": ("-fcf-protection=none",),
    "aarch64": ("-mno-outline-atomics", "-mbranch-protection=none"),
}


def scratch_folder() -> "tempfile.TemporaryDirectory[str]":
    """A temporary folder from which the runtime can be preloaded."""
    is_usable = _can_preload_from(Path(tempfile.gettempdir()))
    return tempfile.TemporaryDirectory(prefix="linkorder-", dir=None if is_usable else "/tmp")


def runtime_library(machine: str, scratch: Path) -> Path:
    """The runtime for `machine`: in the cache, or in `scratch` if it can't be loaded from there."""
    digest = hashlib.sha256(repr((_FLAGS, _MACHINE_FLAGS)).encode())
    for source in sorted(_SOURCES.glob("*.[ch]")):
        digest.update(source.read_bytes())
    name = f"{LIBRARY_PREFIX}{machine}-{digest.hexdigest()[:16]}.so"
    library = cache_folder().absolute() / name
    with suppress(OSError):
        library.parent.mkdir(parents=True, exist_ok=True)
        if _can_preload_from(library.parent):
            if not _is_intact(library):
                code = _compile(machine)
                write_atomically(library, code + _checksum(code))  # Parallel links may all do this.
            return library
    (scratch / name).write_bytes(_compile(machine))
    return scratch / name


def _can_preload_from(folder: Path) -> bool:
    is_split = set(": ,$") & set(str(folder))  # The loader or qemu would take the path apart.
    return not is_split and not os.statvfs(folder).f_flag & os.ST_NOEXEC


def _checksum(code: bytes) -> bytes:
    return hashlib.sha256(code).digest()


def _is_intact(library: Path) -> bool:
    """A cached runtime ends in its checksum, since a damaged one would crash every process."""
    content = library.read_bytes() if library.exists() else b""
    return content.endswith(_checksum(content[: -hashlib.sha256().digest_size]))


def _compile(machine: str) -> bytes:
    other_machines = set(MACHINES.values()) - {machine}
    sources = [str(c) for c in sorted(_SOURCES.glob("*.c")) if c.stem not in other_machines]
    failures = []
    with tempfile.TemporaryDirectory(prefix="linkorder-") as folder:
        output = Path(folder, "recorder.so")
        for compiler in _candidates(machine):
            command = [*compiler, *_FLAGS, *_MACHINE_FLAGS[machine], *sources, "-o", str(output)]
            result = subprocess.run(
                command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
            )
            if result.returncode == 0 and MACHINES.get(ElfFile.open(output).machine) == machine:
                return output.read_bytes()
            failures.append(f"\n{shlex.join(compiler)}: {result.stderr.strip()[:300]}")
    raise LinkOrderError(
        f"the recorder needs GCC or Clang for {machine}; install one, or name it in CC"
        + "".join(failures)
    )


def _candidates(machine: str) -> Iterator[list[str]]:
    """The default compiler comes first: CC may carry flags, such as a sanitizer's."""
    commands = [["cc"], [f"{machine}-linux-gnu-gcc"], ["gcc"], ["clang"]]
    commands.append(os.environ.get("CC", "").split())
    return (command for command in commands if command and shutil.which(command[0]))
