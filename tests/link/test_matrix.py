"""Two compilers, four linkers, and plain, PGO and LTO code."""

import re
import shutil

import pytest
from linking import (
    EVERY_LINKER,
    LINKERS,
    assert_runs_as_plain,
    compile_all,
    link_ordered,
    use,
    want_order,
)

from support import assert_placed, doc, layout, run, write

NOINLINE = "__attribute__((noinline))"
PART = f"""
volatile int {{0}}_state;
static {NOINLINE} int {{0}}_step(int x) {{{{ return {{0}}_state += x; }}}}
{NOINLINE} int {{0}}_unused(int x) {{{{ return {{0}}_state *= x; }}}}
{NOINLINE} int {{0}}_run(int x) {{{{ return {{0}}_step(x) + {{0}}_step(x + 3) * {{0}}_state; }}}}
"""
MAIN = """#include <stdio.h>
int a_run(int), b_run(int), a_unused(int), b_unused(int);
int main(int argc, char **argv) {
  int total = argc > 5 ? a_unused(argc) + b_unused(argc) : 0;
  for (int i = 0; i < 900; i++) total ^= a_run(i & 7) + (i % 9 ? 0 : b_run(i & 3));
  printf("%d\\n", total);
}
"""
SOURCES = {"main.c": MAIN, "a.c": PART.format("a"), "b.c": PART.format("b")}
ORDER = ["b_step", "a_run", "main", "b_run", "a_step"]
MODES = {"plain": [], "PGO": [], "LTO": ["-flto"], "ThinLTO": ["-flto=thin"]}
ROWS = [("gcc", m) for m in ("plain", "PGO", "LTO")] + [("clang", mode) for mode in MODES]


def can_link(compiler, mode, linker):
    return not (compiler == "gcc" and mode == "LTO" and linker.startswith("lld"))


@pytest.fixture(scope="module")
def pgo_flags(tmp_path_factory):
    """Each compiler's flags to use a profile of the program."""
    folder = tmp_path_factory.mktemp("pgo")
    write(folder, SOURCES)
    run("clang", "-O2", f"-fprofile-generate={folder}/raw", *SOURCES, "-o", "app", cwd=folder)
    run(folder / "app")
    run("llvm-profdata-19", "merge", "-o", "app.profdata", "raw", cwd=folder)
    objects = compile_all(folder, SOURCES, "-O2", "-fprofile-generate")
    run("gcc", "-fprofile-generate", *objects, "-o", "app", cwd=folder)
    run(folder / "app")
    flags = ["-O2", "-ffunction-sections", "-fprofile-use", "-Werror=missing-profile", "-c"]
    run("gcc", *flags, *SOURCES, cwd=folder)
    return {"clang": f"-fprofile-use={folder}/app.profdata", "gcc": [folder / o for o in objects]}


def base_names(binary):
    return [name.partition(".")[0] for name in layout(binary) if ".cold" not in name]


@pytest.mark.parametrize(
    ("compiler", "mode", "linker"),
    [(*row, linker) for row in ROWS for linker in EVERY_LINKER if can_link(*row, linker)],
)
def test_matrix(tmp_path, pgo_flags, compiler, mode, linker):
    if (compiler, mode) == ("gcc", "PGO"):
        objects = pgo_flags["gcc"]
    else:
        flags = [pgo_flags[compiler]] if mode == "PGO" else MODES[mode]
        objects = compile_all(tmp_path, SOURCES, "-O2", *flags, compiler=compiler)
    words = [*objects, "-O2", *MODES[mode]]
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *words, compiler=compiler)
    found = base_names(tmp_path / "app")
    assert found[found.index(ORDER[0]) :][:5] == ORDER
    assert_runs_as_plain(tmp_path, linker, *words, compiler=compiler)


def test_lld_really_cannot_link_gccs_lto(tmp_path):
    objects = compile_all(tmp_path, SOURCES, "-O2", "-flto")
    result = run("gcc", *use("lld"), "-flto", *objects, cwd=tmp_path, status=1)
    assert "undefined symbol: main" in result.stderr


def test_the_docs_show_this_matrix():
    rows = re.findall(r"(?m)^\| (GCC|Clang), (\w+) \| (.*) \|$", doc("linkers.md"))
    shown = {
        (c.lower(), mode): [cell == "yes" for cell in cells.split(" | ")] for c, mode, cells in rows
    }
    assert shown == {row: [can_link(*row, linker) for linker in LINKERS] for row in ROWS}


@pytest.mark.parametrize("linker", EVERY_LINKER)
@pytest.mark.parametrize("mode", ["plain", "LTO", "ThinLTO"])
def test_profile_sections_give_llds_own_order(tmp_path, pgo_flags, mode, linker):
    flags = ["-O2", pgo_flags["clang"], *MODES[mode]]
    words = [*compile_all(tmp_path, SOURCES, *flags, compiler="clang"), "-O2", *MODES[mode]]
    if mode == "ThinLTO" and linker == "lld":
        words.append("-Wl,--thinlto-cache-dir=cache")
    write(tmp_path, {"linkorder.yaml": "targets:\n  app:\n    algorithm: cdsort\n"})
    link_ordered(tmp_path, linker, *words, compiler="clang")
    assert_runs_as_plain(tmp_path, linker, *words, compiler="clang")
    run("clang", *use("lld"), *words, "-o", "sorted", cwd=tmp_path)
    assert_placed(tmp_path / "app", layout(tmp_path / "sorted", ORDER))


@pytest.mark.parametrize("linker", LINKERS)
def test_aarch64(tmp_path, linker):
    cross = "aarch64-linux-gnu-gcc"
    words = [*compile_all(tmp_path, SOURCES, compiler=cross), "-static"]
    if linker in ("lld", "mold"):  # A cross compiler looks for them under other names.
        (tmp_path / f"ld.{linker}").symlink_to(shutil.which(f"ld.{linker}"))
        words.append("-B.")
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *words, compiler=cross)
    names = [name for name in layout(tmp_path / "app") if "$" not in name]
    assert names[names.index(ORDER[0]) :][:5] == ORDER
    assert_runs_as_plain(tmp_path, linker, *words, compiler=cross, runner=["qemu-aarch64"])
