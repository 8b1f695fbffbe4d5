"""Small programs, and links of them through the launcher."""

import os
import shutil
import subprocess
import sys
import tempfile
import traceback
from pathlib import Path

# Imported here once, instead of in every forked launcher.
import linkorder.cli.link
import linkorder.link.launcher
import linkorder.link.ordered  # noqa: F401
from linkorder.cli import main
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.store import save_profile
from support import run, write

LINKERS = ["lld", "bfd", "gold", "mold"]
EVERY_LINKER = [*LINKERS, "lld22"]


def c_functions(*names, prefix=""):
    """Functions that differ, so that no linker folds them."""
    return "".join(
        f"{prefix}__attribute__((noinline)) int {name}(int x) "
        f"{{ return x * {sum(name.encode()) * 7 + number} + 1; }}\n"
        for number, name in enumerate(names)
    )


AS_IF_COMPILED = '.file "generated.c"\n'
"""Starts assembly code whose sections may move apart, as a compiler's may."""


def s_function(name, size, calls=(), section=None):
    """Assembly code that idles for `size` bytes, calls other functions and returns."""
    body = "".join(f"call {callee}\n" for callee in calls)
    return (
        f'.section {section or f".text.{name}"},"ax"\n.globl {name}\n.type {name},@function\n'
        f"{name}: .fill {size},1,0x90\n{body}ret\n.size {name},.-{name}\n"
        '.section .note.GNU-stack,"",@progbits\n'
    )


def c_main(*names):
    declarations = "".join(f"int {name}(int);\n" for name in names)
    total = " + ".join(f"{name}(argc)" for name in names)
    return (
        f"#include <stdio.h>\n{declarations}"
        f'int main(int argc, char **argv) {{ printf("%d\\n", {total}); }}\n'
    )


SOURCES = {
    "main.c": c_main("a1", "a2", "a3", "b1", "b2", "b3"),
    "a.c": c_functions("a1", "a2", "a3"),
    "b.c": c_functions("b1", "b2", "b3"),
}
ORDER = ["b3", "a1", "main", "b1", "a3"]


def with_helper(name, body="x * 7"):
    """A function that calls a static `helper`."""
    helper = f"static __attribute__((noinline)) int helper(int x) {{ return {body}; }}\n"
    return f"{helper}__attribute__((noinline)) int {name}(int x) {{ return helper(x) + 1; }}\n"


TWO_HELPERS = {"main.c": c_main("a", "b"), "a.c": with_helper("a"), "b.c": with_helper("b")}

_compiled = {}


def compile_all(folder, sources, *flags, compiler="gcc"):
    write(folder, sources)
    objects = [name.rpartition(".")[0] + ".o" for name in sources]
    for (source, text), output in zip(sources.items(), objects, strict=True):
        key = source, text, flags, compiler
        if key not in _compiled:
            options = ["-O1", "-ffunction-sections", *flags]
            run(compiler, *options, "-c", source, "-o", output, cwd=folder)
            _compiled[key] = (folder / output).read_bytes()
        (folder / output).write_bytes(_compiled[key])
    return objects


def want_order(folder, functions, extra="", target="app"):
    """Configures the target to put these names, or FunctionIds, in this order."""
    ids = [FunctionId(name) if isinstance(name, str) else name for name in functions]
    profile = Profile(ids, samples=[1] * len(ids), runs=[list(range(len(ids)))])
    save_profile(folder / f"profiles/{target}.profile", profile)
    write(folder, {"linkorder.yaml": f"targets:\n  {target}:\n    algorithm: startup\n{extra}"})


def use(linker):
    """The driver's options for a linker."""
    if linker == "lld22":
        return ["-fuse-ld=lld", f"-B{Path(shutil.which('ld.lld-22')).resolve().parent}"]
    return [f"-fuse-ld={linker}"]


def launch(folder, *arguments, env=None, status=0, before=None):
    """`linkorder link` in a fork of this process, which saves Python's start."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        if not (child := os.fork()):
            code = 99
            try:
                os.chdir(folder)
                os.environ.update(env or {})
                os.dup2(out.fileno(), 1)
                os.dup2(err.fileno(), 2)
                sys.stdout, sys.stderr = os.fdopen(1, "w"), os.fdopen(2, "w", buffering=1)
                if before:
                    before()
                code = main(["link", *map(str, arguments)])
            except BaseException:
                traceback.print_exc()
            finally:
                os._exit(code)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        out.seek(0)
        err.seek(0)
        result = subprocess.CompletedProcess(arguments, code, out.read(), err.read())
    assert status in (None, code), result
    assert "Traceback" not in result.stderr and "internal error" not in result.stderr, result.stderr
    return result


def link(folder, linker, *words, compiler="gcc", output="app", **options):
    return launch(folder, "--", compiler, *use(linker), "-o", output, *words, **options)


def link_ordered(folder, linker, *words, **options):
    """The link must print its summary and nothing else."""
    result = link(folder, linker, *words, **options)
    assert " placed" in result.stderr and result.stderr.count("\n") == 1, result.stderr
    return result


def count_links(folder, linker, *words, **options):
    """How often the launcher runs the linker."""
    result = link(folder, linker, *words, env={"LINKORDER_VERBOSE": "1"}, **options)
    assert " placed" in result.stderr, result.stderr
    return result.stderr.count(" -fuse-ld=")


def assert_runs_as_plain(folder, linker, *words, compiler="gcc", runner=()):
    run(compiler, *use(linker), "-o", "plain", *words, cwd=folder)
    assert run(*runner, folder / "app").stdout == run(*runner, folder / "plain").stdout != ""


def assert_same_as_clean_build(folder, linker, *words, **options):
    clean = folder.with_name(f"{folder.name} cléan")
    shutil.rmtree(clean, ignore_errors=True)
    shutil.copytree(folder, clean, ignore=shutil.ignore_patterns(".linkorder", "app"))
    link(clean, linker, *words, **options)
    assert (clean / "app").read_bytes() == (folder / "app").read_bytes()


def sections_of(binary):
    """Each section's name, address and size, from `readelf`."""
    lines = run("readelf", "-SW", binary).stdout.splitlines()
    rows = [line.partition("]")[2].split() for line in lines if "PROGBITS" in line]
    return [(row[0], int(row[2], 16), int(row[4], 16)) for row in rows]
