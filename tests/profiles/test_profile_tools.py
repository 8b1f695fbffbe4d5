"""Profiles that callgrind, BOLT and `-pg` programs really wrote."""

import os
import re
import shutil

import pytest
from profiled import (
    AREA,
    BUSY,
    DEPTH,
    DIVIDE,
    HELPER,
    IDLE,
    OBJECTS,
    build_shapes,
    call_graph,
    named_calls,
    named_samples,
    order,
    read_text,
)

from link.linking import link
from linkorder.errors import InputError
from linkorder.profile.read import read_profiles
from support import linkorder, run, write

YAML = "---\nheader:\n  profile-version: 1\nfunctions:\n"
EXACT_CALLS = {("main", DIVIDE): 10, (DIVIDE, AREA): 30, ("main", HELPER): 10, (DEPTH, DEPTH): 30}


def assert_exact(folder, *words):
    graph = call_graph(folder, *words)
    assert EXACT_CALLS.items() <= graph.items()
    callees = {callee for _, callee in graph}
    assert callees >= BUSY and not callees & IDLE


def assert_only_the_hot_helper(folder, profile):
    script = order(folder, "--profile", profile, "--format", "script", *OBJECTS)
    assert [line.strip()[:4] for line in script if HELPER in line] == ["main"]


def callgrind(folder, output, *options):
    tool = ["valgrind", "-q", "--tool=callgrind", f"--callgrind-out-file={output}"]
    run(*tool, *options, "./app", 100, cwd=folder)
    return output


@pytest.fixture(scope="module")
def default_callgrind(shapes):
    return shapes / callgrind(shapes, "callgrind.out")


def test_callgrind_with_default_settings(shapes, default_callgrind):
    assert "geo::Shape::area(int)" in default_callgrind.read_text()
    assert_exact(shapes, "--profile", default_callgrind, "app")
    assert_only_the_hot_helper(shapes, default_callgrind)
    assert order(shapes, "--algorithm=exec-count", "--profile", default_callgrind, "app")[0] == AREA


@pytest.mark.parametrize(
    "options",
    [
        "--demangle=no --dump-instr=yes --collect-jumps=yes --compress-strings=no --cache-sim=yes",
        "--separate-callers=2 --separate-recs=9 --dump-bbs=yes --toggle-collect=main",
        "--separate-callers=2 --compress-mangled=yes",
    ],
)
def test_callgrind_with_other_settings(shapes, tmp_path, options):
    assert_exact(shapes, "--profile", callgrind(shapes, tmp_path / "out", *options.split()), "app")


def test_callgrind_without_mangled_names_says_what_is_missing(shapes, tmp_path):
    output = callgrind(shapes, tmp_path / "out", "--mangle-names=no", "--demangle=no")
    warnings = []
    assert named_calls(read_profiles([output], warn=warnings.append))[DIVIDE, AREA] == 30
    assert all("that valgrind left out" in warning for warning in warnings)


@pytest.mark.parametrize("options", [[], ["--separate-callers=2"]])
def test_callgrind_with_apostrophes_in_names(tmp_path, options):
    names = ["it's", "f<&'a u8, 'x'>"]
    code = "".join(
        f'.section .text.{n},"ax"\n.type "{name}",@function\n.globl f{n}\n.set f{n},.L{n}\n'
        f'"{name}":\n.L{n}: ret\n.size "{name}",1\n'
        for n, name in enumerate(names)
    )
    write(tmp_path, {"a.s": code, "main.c": "void f0(), f1(); int main() { f0(); f1(); f1(); }"})
    run("clang", "main.c", "a.s", "-o", "app", cwd=tmp_path)
    run("objcopy", "-N", "f0", "-N", "f1", "app", cwd=tmp_path)
    profile = read_profiles([tmp_path / callgrind(tmp_path, "out", *options)])
    assert {("main", names[0]): 1, ("main", names[1]): 2}.items() <= named_calls(profile).items()


def test_callgrinds_samples_are_own_costs(tmp_path):
    text = "events: Ir\nfn=(1) main\n1 5\ncfn=(2) f\ncalls=3 9\n+1 700\n* 2\nfn=(2)\n9 700\n"
    profile = read_text(tmp_path, text)
    assert named_samples(profile) == {"main": 7, "f": 700}
    assert named_calls(profile) == {("main", "f"): 3}


def test_callgrind_cut_at_any_line_is_an_error(tmp_path, default_callgrind):
    lines = default_callgrind.read_text().splitlines(keepends=True)
    for count in (5, 30, len(lines) // 2, len(lines) - 1):
        with pytest.raises(InputError, match=rf"txt:{count + 1}: the file is cut off"):
            read_text(tmp_path, "".join(lines[:count]))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("events: Ir\nfn=(1)\n", r"txt:2: the name \(1\) was never defined"),
        ("events: Ir\nfn=f\ncalls=1 2\n", r"txt:3: `calls=` has no `cfn=`"),
        ("events: Ir\nfn=f\n1 x\n", r"txt:3: expected a line of callgrind's format, not '1 x'"),
        ("events: Ir\nfn=f\n1 2", r"txt:3: the file is cut off"),
        ("1 a 0 1 b 0 0 5\n1 a 0 1 b\n", r"txt:2: expected `is_symbol name offset is_symbol"),
        ("1 a 0 1 b 0 0 5\n1 a 0 1 b 0 0 1", r"txt:2: the file is cut off"),
        (f"{YAML}  - name: f\n    exec: x\n...\n", r"txt:7: expected a count for `exec`"),
        (f"{YAML}  - name: f\n    exec: 1\n", r"cut off before its last line"),
        (f"{YAML}  - name: [f\n...\n", r"its YAML is damaged"),
        ("no_lbr\n1 a 0 5\n1 a 0\n", r"txt:3: expected `is_symbol name offset count`"),
    ],
)
def test_a_malformed_line_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)


def test_bolts_instrumentation(shapes):
    options = [f"--instrumentation-file={shapes}/app.fdata", "-o", "instrumented"]
    run("/usr/lib/llvm-19/bin/llvm-bolt", "app", "-instrument", *options, cwd=shapes)
    run("./instrumented", 100, cwd=shapes)
    assert f" {HELPER}/2 " in (shapes / "app.fdata").read_text()
    assert_exact(shapes, "--profile", "app.fdata", "app")
    assert_only_the_hot_helper(shapes, "app.fdata")

    bolt = ["llvm-bolt-19", "app", "-data=app.fdata", "-w", "app.yaml", "-o", "bolted"]
    run(*bolt, cwd=shapes)
    assert_exact(shapes, "--profile", "app.yaml", "app")
    assert_only_the_hot_helper(shapes, "app.yaml")


def test_bolts_plain_samples(shapes):
    run("perf", "record", "--no-buildid-cache", "-o", "bolt.data", "./app", 1_000_000, cwd=shapes)
    perf2bolt = "/usr/lib/llvm-19/bin/perf2bolt"
    run(perf2bolt, "-nl", "-p", "bolt.data", "-o", "samples.fdata", "app", cwd=shapes)
    run("llvm-bolt-19", "app", "-data=samples.fdata", "-w", "samples.yaml", "-o", "out", cwd=shapes)
    for profile in ("samples.fdata", "samples.yaml"):
        listed = order(shapes, "--algorithm", "exec-count", "--profile", profile, "app")
        assert set(listed) >= BUSY and not set(listed) & IDLE and listed[0] == AREA


def test_of_bolts_branches_only_calls_count(tmp_path):
    lines = [
        "1 main 10 1 f\\ g/a.c/1 0 0 4",
        "1 f\\ g/a.c/1 8 1 main 15 0 4",
        "1 main 20 1 main 10 1 3",
        "0 [unknown] 0 1 main 0 0 2",
        "1 main 30 1 puts@PLT 0 0 1",
        "1 main 40 1 never 0 0 0",
        "4 main 20 4 table 8 77",
    ]
    profile = read_text(tmp_path, "\n".join([*lines, ""]))
    assert named_calls(profile) == {("main", "f g"): 4}
    assert named_samples(profile) == {"main": 2, "f g": 4}


@pytest.fixture(scope="module")
def gprofiled(tmp_path_factory):
    folder = build_shapes(tmp_path_factory.mktemp("gmon"), "-pg")
    run("./app", 100, cwd=folder)
    return folder


def test_gmon(gprofiled):
    assert_exact(gprofiled, "--profile", "gmon.out", "app")


def test_gmon_of_a_fixed_address_program_with_clock_ticks(tmp_path):
    spin = "int main(void) { while (clock() < 150000) for (volatile int i = 0; i < 1e6; i++); }"
    write(tmp_path, {"a.c": f"#include <time.h>\n{spin}"})
    run("gcc", "-pg", "-no-pie", "-fno-pie", "-o", "app", "a.c", cwd=tmp_path)
    run("./app", cwd=tmp_path)
    assert order(tmp_path, "--profile", "gmon.out", "app") == ["main"]


def test_a_link_asks_for_gmon_to_be_converted(gprofiled, tmp_path):
    for name in [*OBJECTS, "gmon.out"]:
        shutil.copy(gprofiled / name, tmp_path)
    write(tmp_path, {"linkorder.yaml": "targets:\n  app:\n    profile: gmon.out\n"})
    said = link(tmp_path, "bfd", "-pg", *OBJECTS, compiler="g++").stderr
    assert "`linkorder merge --binary BINARY -o PROFILE gmon.out`" in said

    linkorder("merge", "--binary", gprofiled / "app", "-o", "p", "gmon.out", cwd=tmp_path)
    assert_exact(tmp_path, "--profile", "p", *OBJECTS)
    assert_only_the_hot_helper(tmp_path, "p")


def test_gmon_is_not_read_against_another_link(gprofiled, tmp_path):
    run("g++", "-pg", "-o", tmp_path / "app", *reversed(OBJECTS), cwd=gprofiled)
    words = ["order", "--profile", gprofiled / "gmon.out", "app"]
    assert "only the binary that ran" in linkorder(*words, cwd=tmp_path, status=1).stderr
    os.utime(tmp_path / "app", (0, 0))
    assert "its addresses don't fit app" in linkorder(*words, cwd=tmp_path, status=1).stderr


def test_gmon_cut_off(gprofiled, tmp_path):
    data = (gprofiled / "gmon.out").read_bytes()
    for size in (10, 30, 100, len(data) - 1):
        with pytest.raises(InputError, match=re.escape("cut off in the record at byte")):
            read_text(tmp_path, data[:size], binary=gprofiled / "app", binary_ran=True)
