"""Every address in a report is the one that `nm` gives, however awkward the symbols."""

import random
import re
from collections import Counter

import pytest

from linkorder import api
from support import linkorder, run, symbols, write

FILES = 6


def source(number, is_hot):
    """Each file has a `helper` of the same size, an alias, and functions of size 0."""
    return f"""
#define KEEP __attribute__((noinline, used))
extern volatile int sink;
KEEP void padding{number}(void) {{ __asm__(".fill 5000,1,0x90"); }}
KEEP void before{number}(void) {{ __builtin_unreachable(); }}
KEEP static int helper(int x) {{ return sink += x * {100003 + number}; }}
KEEP void between{number}(void) {{ __builtin_unreachable(); }}
KEEP int work{number}(int x) {{ return {"helper(x)" if is_hot else "x"} + sink * {number + 77}; }}
int alias{number}(int) __attribute__((alias("work{number}")));
KEEP void after{number}(void) {{ __builtin_unreachable(); }}
"""


@pytest.mark.parametrize(("seed", "linker"), list(enumerate(["lld", "bfd", "gold", "mold"])))
def test_addresses_and_pages_are_those_of_the_binaries(tmp_path, seed, linker):
    called = random.Random(seed).sample(range(FILES), FILES - 1)
    hot_helpers = called[::2]
    # The files share their name too, so only their place in the link tells the helpers apart.
    files = {f"{n}/part.c": source(n, n in hot_helpers) for n in range(FILES)}
    declarations = "".join(f"int alias{n}(int);" for n in called)
    calls = "".join(f"alias{n}(argc);" for n in called)
    files["main.c"] = f"volatile int sink; {declarations} int main(int argc) {{ {calls} }}"
    write(tmp_path, files)
    write(tmp_path, {"linkorder.yaml": "targets: {app: {algorithm: startup, train: '{target}'}}"})
    objects = [name.replace(".c", ".o") for name in files]
    for name, output in zip(files, objects, strict=True):
        flags = ["-O2", "-ffunction-sections", "-Wno-main"]
        run("clang", *flags, "-c", name, "-o", output, cwd=tmp_path)
    command = ["clang", f"-fuse-ld={linker}", *objects, "-o"]
    line = linkorder("link", "--", *command, "app", cwd=tmp_path).stderr

    [report] = api.report(tmp_path)
    assert not report.profile.warnings
    linked = Counter((one.name, one.address, one.size) for one in symbols(tmp_path / "app"))
    assert not Counter((f.symbol, f.address, f.size) for f in report.functions) - linked
    pages = re.search(r"hot pages (\d+) -> (\d+)", line).groups()
    assert (report.before.hot_pages, report.after.hot_pages) == tuple(map(int, pages))

    def rows(pattern):
        return [row for row in report.functions if re.fullmatch(pattern, row.symbol)]

    assert not any(row.executions for row in rows(r"(before|between|after)\d"))
    assert Counter(row.status for row in rows(r"(work|alias)\d")) == {"placed": 5, "cold": 1}
    # A helper's code holds the number of its file, which shows that each row has the right one.
    helpers = [row for row in rows("helper") if row.executions]
    assert len(helpers) == len(hot_helpers) and len(rows("helper")) == FILES
    for row, number in zip(helpers, hot_helpers, strict=True):
        limits = f"--start-address={row.address}", f"--stop-address={row.address + row.size}"
        assert f"${100003 + number:#x}" in run("objdump", "-d", *limits, tmp_path / "app").stdout


def test_cold_code_that_the_link_takes_along_is_shown_as_carried(tmp_path):
    """`entry` falls through into the section of `tail`, which the profile doesn't list."""
    assembly = "".join(
        f'.section .text.{name},"ax"\n.globl {name}\n.type {name},@function\n'
        f"{name}: {code}\n.size {name},.-{name}\n"
        for name, code in [("entry", "xor %eax,%eax"), ("tail", "ret")]
    )
    files = {
        "fall.s": assembly + '.section .note.GNU-stack,""\n',
        "main.c": "int entry(void); void idle(void) {} int main(void) { return entry(); }",
        "order": "entry\nmain\n",
        "linkorder.yaml": "targets: {app: {algorithm: user, order: order}}",
    }
    write(tmp_path, files)
    run("gcc", "-ffunction-sections", "-c", "main.c", "fall.s", cwd=tmp_path)
    linkorder("link", "--", "gcc", "-fuse-ld=lld", "main.o", "fall.o", "-o", "app", cwd=tmp_path)
    [report] = api.report(tmp_path)
    statuses = {row.symbol: row.status for row in report.functions}
    expected = {"entry": "placed", "tail": "carried", "main": "placed", "idle": "cold"}
    assert expected.items() <= statuses.items()
