"""Small programs, and links of them through the launcher."""

from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.store import save_profile
from support import linkorder, run, write

LINKERS = ["lld", "bfd", "gold", "mold"]


def c_functions(*names, prefix=""):
    """Functions that differ, so that no linker folds them."""
    return "".join(
        f"{prefix}__attribute__((noinline)) int {name}(int x) "
        f"{{ return x * {sum(name.encode()) * 7 + number} + 1; }}\n"
        for number, name in enumerate(names)
    )


def c_main(*names):
    declarations = "".join(f"int {name}(int);\n" for name in names)
    total = " + ".join(f"{name}(argc)" for name in names)
    return (
        f"#include <stdio.h>\n{declarations}"
        f'int main(int argc, char **argv) {{ printf("%d\\n", {total}); }}\n'
    )


def compile_all(folder, sources, *flags, compiler="gcc"):
    write(folder, sources)
    objects = [name.rpartition(".")[0] + ".o" for name in sources]
    for source, output in zip(sources, objects, strict=True):
        run(compiler, "-O1", "-ffunction-sections", *flags, "-c", source, "-o", output, cwd=folder)
    return objects


def want_order(folder, functions, extra=""):
    """Configures `app` to put these names, or FunctionIds, in this order."""
    ids = [FunctionId(name) if isinstance(name, str) else name for name in functions]
    profile = Profile(ids, samples=[1] * len(ids), runs=[list(range(len(ids)))])
    save_profile(folder / "profiles/app.profile", profile)
    write(folder, {"linkorder.yaml": f"targets:\n  app:\n    algorithm: startup\n{extra}"})


def link(folder, linker, *words, compiler="gcc", **options):
    command = [compiler, f"-fuse-ld={linker}", "-o", "app", *words]
    return linkorder("link", "--", *command, cwd=folder, **options)


def assert_runs_as_plain(folder, linker, *words, compiler="gcc"):
    run(compiler, f"-fuse-ld={linker}", "-o", "plain", *words, cwd=folder)
    assert run(folder / "app").stdout == run(folder / "plain").stdout != ""


def address_of(binary, name, size=None):
    """From `nm`; `size` picks one of several functions of that name."""
    rows = [line.split() for line in run("nm", "-S", binary).stdout.splitlines()]
    (address,) = [
        int(row[0], 16) for row in rows if row[3:] == [name] and size in (None, int(row[1], 16))
    ]
    return address
