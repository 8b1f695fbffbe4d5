"""Code that depends on what lies next to it keeps its neighbours, and its side of every marker."""

import pytest
from linking import (
    LINKERS,
    assert_runs_as_plain,
    assert_same_as_clean_build,
    c_functions,
    c_main,
    compile_all,
    link,
    link_ordered,
    s_function,
    want_order,
)

from support import addresses, assert_placed, layout, run, write_script

NO_STACK = '.section .note.GNU-stack,"",@progbits\n'
HEAD = '.section .text.{0},"ax"\n.globl {0}\n.type {0},@function\n{0}: '.format
ADD_TWO = HEAD("add_two") + "inc %edi\n.size add_two,.-add_two\n"
ADD_ONE = HEAD("add_one") + "lea 1(%rdi),%eax\nret\n.size add_one,.-add_one\n"
OTHERS = {"main.c": c_main("add_one", "add_two", "c1", "c2"), "c.c": c_functions("c1", "c2")}


def in_c(assembly):
    return '__asm__("{}.text");'.format(assembly.replace('"', '\\"').replace("\n", "\\n"))


RUNNING_ON = {
    "assembled": {"add.s": ADD_TWO + ADD_ONE + NO_STACK},
    "labels": {"add.s": (ADD_TWO + ADD_ONE).replace(".type", "#").replace(".size", "#") + NO_STACK},
    "like-compiled": {"add.s": '.file "add.c"\n.ident "cc"\n' + ADD_TWO + ADD_ONE + NO_STACK},
    "inside-c": {"add.c": in_c(ADD_TWO + ADD_ONE)},
    "two-objects": {"two.s": ADD_TWO + NO_STACK, "one.s": ADD_ONE + NO_STACK},
}


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("kind", RUNNING_ON)
@pytest.mark.parametrize("hot", ["add_one", "add_two"])
def test_code_that_runs_on_into_the_next_section(tmp_path, linker, kind, hot):
    objects = compile_all(tmp_path, OTHERS | RUNNING_ON[kind])
    want_order(tmp_path, ["c2", hot, "main"])
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", ["c2", "add_two", "add_one", "main"])
    assert_runs_as_plain(tmp_path, linker, *objects)


@pytest.mark.parametrize("linker", LINKERS)
def test_an_assembled_objects_sections_move_together(tmp_path, linker):
    text = "".join(s_function(name, 8) for name in ("s1", "s2", "s3"))
    objects = compile_all(tmp_path, {"main.c": c_main("c1"), "c.c": c_functions("c1"), "s.s": text})
    run("ar", "rcs", "libs.a", objects.pop(), cwd=tmp_path)
    want_order(tmp_path, ["c1", "s3", "main", "s1"])
    link_ordered(tmp_path, linker, *objects, "-us1", "libs.a")
    assert_placed(tmp_path / "app", ["c1", "s1", "s2", "s3", "main"])


def test_compiled_code_that_a_distribution_has_stripped_still_moves_apart(tmp_path):
    text = c_functions("c1", "c2") + 'const char *name(void) { return "text"; }'
    objects = compile_all(tmp_path, {"main.c": c_main("c1"), "c.c": text})
    run("strip", "--strip-debug", "--remove-section=.comment", "c.o", cwd=tmp_path)
    want_order(tmp_path, ["c2", "main", "c1"])
    link_ordered(tmp_path, "bfd", *objects)
    assert_placed(tmp_path / "app", ["c2", "main", "c1"])


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_an_edit_that_makes_code_run_on_is_noticed(tmp_path, linker):
    want_order(tmp_path, ["c2", "add_one", "main"])
    for first in (ADD_TWO.replace("inc %edi", "ret"), ADD_TWO):
        objects = compile_all(tmp_path, OTHERS | {"add.c": in_c(first + ADD_ONE)})
        link_ordered(tmp_path, linker, *objects)
    assert_runs_as_plain(tmp_path, linker, *objects)


LABEL = ".text\n.balign 64\n.globl {0}\n.hidden {0}\n{0}:\n".format
EMPTY = "__attribute__((noinline)) void {}(void) {{}}\n".format
PARTS = {f"{part}.c": c_functions(f"{part}1", f"{part}2", f"{part}3") for part in "abc"}
MAIN = {"main.c": c_main("a1", "b1", "c1")}
A, B, C = ({name: text} for name, text in PARTS.items())
MARKED = {
    "labels": (
        "p",
        "q",
        A | {"p.s": LABEL("p") + NO_STACK} | B | {"q.s": LABEL("q") + NO_STACK} | C,
    ),
    "own-objects": ("p", "q", A | {"p.c": EMPTY("p")} | B | {"q.c": EMPTY("q")} | C),
    "one-object": (
        "checked_begin",
        "checkedEnd",
        {
            "all.c": EMPTY("checked_begin").join(
                [A["a.c"], EMPTY("checkedEnd").join([B["b.c"], C["c.c"]])]
            )
        },
    ),
}


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("kind", MARKED)
def test_code_is_ordered_on_its_side_of_each_marker(tmp_path, linker, kind):
    begin, end, sources = MARKED[kind]
    objects = compile_all(tmp_path, sources | MAIN, "-fno-toplevel-reorder")
    want_order(tmp_path, ["main", "c2", "b2", "a2", "c1", "b1", "a1"])
    assert "7 functions placed," in link_ordered(tmp_path, linker, *objects).stderr
    expected = f"a2 a1 a3 {begin} b2 b1 b3 {end} main c2 c1 c3".split()
    found = addresses(tmp_path / "app")
    assert sorted(expected, key=found.get) == expected
    assert found[begin] <= found["b2"] and found["b3"] < found[end] <= found["main"]
    assert_runs_as_plain(tmp_path, linker, *objects)


@pytest.mark.parametrize(
    "flag", ["-fstack-protector-all", "-finstrument-functions", "-fzero-call-used-regs=all"]
)
def test_markers_to_which_a_flag_adds_code(tmp_path, flag):
    text = A["a.c"] + EMPTY("hot_begin") + B["b.c"] + EMPTY("hot_end") + C["c.c"]
    objects = compile_all(tmp_path, {"all.c": text} | MAIN, "-fno-toplevel-reorder", flag)
    want_order(tmp_path, ["main", "c2", "b2", "a2"])
    link_ordered(tmp_path, "lld", *objects)
    expected = ["a2", "a1", "hot_begin", "b2", "b1", "hot_end", "main", "c2"]
    assert layout(tmp_path / "app", expected) == expected


@pytest.mark.parametrize("linker", ["lld", "bfd"])
def test_a_function_that_is_measured_by_its_end_marker_keeps_its_size(tmp_path, linker):
    text = c_functions("a1", "a2", "copied") + EMPTY("copied_end") + c_functions("b1", "c1")
    objects = compile_all(tmp_path, {"all.c": text} | MAIN, "-fno-toplevel-reorder")
    want_order(tmp_path, ["copied", "a2", "main", "c1"])
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", ["copied", "copied_end", "main", "c1"])


def test_empty_callbacks_and_lone_small_functions_are_not_markers(tmp_path):
    text = A["a.c"] + EMPTY("on_idle") + EMPTY("BeginCommand") + B["b.c"]
    text += EMPTY("scan_start") + EMPTY("scan_end") + c_functions("text_start", "next_marker")
    text += C["c.c"]
    objects = compile_all(
        tmp_path, {"all.c": text, "stub.c": EMPTY("stub")} | MAIN, "-fno-toplevel-reorder"
    )
    want_order(tmp_path, order := ["c1", "a1", "main", "b1"])
    link_ordered(tmp_path, "lld", *objects)
    assert_placed(tmp_path / "app", order)


def test_a_marker_that_the_linker_cannot_hold_in_place_is_named(tmp_path):
    objects = compile_all(tmp_path, MARKED["labels"][2] | MAIN)
    forget = 'for a; do case $a in --symbol-ordering-file=*) sed -i /^p$/d "${a#*=}";; esac; done'
    write_script(tmp_path / "cc", f'{forget}\nexec gcc "$@"')
    want_order(tmp_path, ["b2", "b1", "main"])
    result = link(tmp_path, "lld", *objects, compiler="./cc")
    assert "not ordered" in result.stderr and "across p, which seems to mark" in result.stderr
    assert layout(tmp_path / "app", ["b1", "b2"]) == ["b1", "b2"]


@pytest.mark.parametrize("edit", ["defines", "revives"])
def test_a_marker_that_an_edit_brings_in_is_noticed(tmp_path, edit):
    want_order(tmp_path, ["c1", "main", "a1", "b1"])
    user = "void hot_end(void); __attribute__((used, retain)) void *use = hot_end;"
    before = {"p.c": EMPTY("hot_end") if edit == "revives" else "", "use.c": ""}
    for sources in (before, {"p.c": EMPTY("hot_end"), "use.c": user}):
        changed = {
            name: text
            for name, text in sources.items()
            if sources is before or text != before[name]
        }
        compile_all(tmp_path, changed | (PARTS | MAIN if sources is before else {}))
        words = ["a.o", "b.o", "p.o", "c.o", "main.o", "use.o", "-Wl,--gc-sections"]
        link_ordered(tmp_path, "lld", *words)
    assert layout(tmp_path / "app", ["a1", "hot_end", "c1"]) == ["a1", "hot_end", "c1"]
    assert_same_as_clean_build(tmp_path, "lld", *words)


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_code_that_an_edit_elsewhere_revives_keeps_its_neighbour(tmp_path, linker):
    compile_all(tmp_path, OTHERS | RUNNING_ON["assembled"])
    want_order(tmp_path, ["c2", "add_one", "main"])
    words = ["main.o", "c.o", "add.o", "-Wl,--gc-sections"]
    for called in ("add_one", "add_two"):
        compile_all(tmp_path, {"main.c": c_main("add_one", called, "c1", "c2")})
        link_ordered(tmp_path, linker, *words)
    assert_runs_as_plain(tmp_path, linker, *words)


@pytest.mark.parametrize(
    "sources",
    [
        {
            "two.s": ADD_TWO.replace("%edi", "%edi; mov %eax,%r11d") + NO_STACK,
            "one.s": ADD_ONE + NO_STACK,
        },
        {
            "add.s": '.ident "library 1.0"\n'
            + ADD_TWO.replace("inc %edi", "call add_one")
            + ADD_ONE
            + NO_STACK
        },
    ],
    ids=["its last byte is that of ret", "it ends in a call"],
)
def test_assembly_code_whose_end_looks_closed(tmp_path, sources):
    objects = compile_all(tmp_path, OTHERS | sources)
    want_order(tmp_path, ["c2", "add_one", "main"])
    link_ordered(tmp_path, "bfd", *objects)
    assert_placed(tmp_path / "app", ["c2", "add_two", "add_one", "main"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (EMPTY("copy_me") + EMPTY("copy_me_end"), ["_Z7copy_mev", "_Z11copy_me_endv"]),
        (
            f"namespace n {{ {EMPTY('text_begin')} {EMPTY('busy')} }}",
            ["_ZN1n10text_beginEv", "_ZN1n4busyEv"],
        ),
    ],
)
def test_markers_in_cpp(tmp_path, text, expected):
    sources = {"m.cpp": EMPTY("idle") + text + EMPTY("later") + "int main() {}"}
    objects = compile_all(tmp_path, sources, "-fno-toplevel-reorder", "-fno-ipa-icf")
    want_order(
        tmp_path, ["main", *[name for name in expected if "copy_mev" in name or "busy" in name]]
    )
    link_ordered(tmp_path, "lld", *objects)
    assert layout(tmp_path / "app", [*expected, "main"])[0] == expected[0]
    assert layout(tmp_path / "app", expected) == expected
