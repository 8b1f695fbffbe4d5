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
    run(*command, "plain", cwd=tmp_path)
    plain = Counter((one.name, one.address) for one in symbols(tmp_path / "plain"))
    assert not Counter((f.symbol, f.address_before) for f in report.functions) - plain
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


@pytest.mark.parametrize(
    "compiler", ["gcc", "clang -fbasic-block-sections=list=blocks.txt"], ids=["gcc", "clang"]
)
def test_hot_code_counts_cold_parts_only_before_a_split(tmp_path, compiler):
    """Each file has a `check` with a cold part, and only the one in a.c runs."""
    check = """
__attribute__((cold)) void fail(const char *, ...);
__attribute__((noinline)) static int check(int x) {{
  if (__builtin_expect(x == 99, 0)) {{ {failures} }}
  return x + 1;
}}
int {name}(int x) {{ return check(x) * 2; }}
"""
    files = {
        "a.c": check.format(name="used", failures='fail("a", x); fail("b", x);'),
        "b.c": check.format(name="unused", failures='fail("c", x, x, x);' * 9),
        "main.c": "int used(int); void fail() {} int main(int n) { return used(n) == 0; }",
        "blocks.txt": "v1\nf check\nc 0 2\n",
    }
    write(tmp_path, files | {"linkorder.yaml": "targets: {app: {train: '{target}'}}"})
    flags = ["-O2", "-w", "-ffunction-sections", "-c"]
    run(*compiler.split(), *flags, "a.c", "b.c", "main.c", cwd=tmp_path)
    linkorder("link", "--", "gcc", "-fuse-ld=lld", "a.o", "b.o", "main.o", "-oapp", cwd=tmp_path)
    [unsplit] = api.report(tmp_path)
    write(tmp_path, {"linkorder.yaml": "targets: {app: {train: '{target}', pgo: true}}"})
    [split] = api.report(tmp_path)

    hot = {row.address for row in split.functions if row.executions}
    hot_bytes = sum(one.size for one in symbols(tmp_path / "app") if one.address in hot)
    [cold_part] = [one.size for one in symbols(tmp_path / "a.o") if one.name == "check.cold"]
    assert unsplit.before.hot_code_bytes == unsplit.after.hot_code_bytes == hot_bytes
    assert (split.before.hot_code_bytes, split.after.hot_code_bytes) == (
        hot_bytes + cold_part,
        hot_bytes,
    )
