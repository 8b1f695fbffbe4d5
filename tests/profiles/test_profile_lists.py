"""Order lists and lld's call-graph text."""

import re
import sys

import pytest
from profiled import addresses_of, named_calls, order, read_text

from link.linking import c_functions, c_main, compile_all, link, with_helper
from linkorder.errors import InputError
from linkorder.profile.file import MAX_LINE_LENGTH
from linkorder.profile.model import FunctionId
from linkorder.profile.names import is_wildcard
from support import assert_placed, layout, linkorder, run, write

LIST = "# hot\nalpha\ncafé\nhelper/2\n"
GRAPH = "# hot\nmain alpha 16\nalpha café 2\nmain alpha 1\n"
AS_SAVED = {
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "tabs": lambda text: text.replace(" ", "\t"),
    "blank lines": lambda text: "\n \n" + text.replace("\n", "\n\t\n"),
    "padding": lambda text: text.replace("\n", "  \n  "),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "no last newline": str.rstrip,
    "comments": lambda text: text.replace("\n", "  # 1.5: why 3\n"),
    "hex": lambda text: text.replace("16", "0x10"),
}


@pytest.mark.parametrize("change", AS_SAVED.values(), ids=AS_SAVED)
def test_files_as_people_save_them(tmp_path, change):
    listed = read_text(tmp_path, change(LIST))
    assert listed.functions == [("alpha", "", 0, ""), ("café", "", 0, ""), ("helper", "", 2, "")]
    assert listed.runs == [[0, 1, 2]]
    graph = read_text(tmp_path, change(GRAPH))
    assert named_calls(graph) == {("main", "alpha"): 17, ("alpha", "café"): 2}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a b 1\na b\n", r"txt:2: expected `caller callee count`, not 'a b'"),
        ("a b\na b 1\n", r"txt:1: expected `caller callee count`"),
        ("a b 1\na b -1\n", r"txt:2: expected `caller"),
        ("a b 1\na b 1,000\n", r"txt:2: expected `caller"),
        ("a b 1.5\n", r"txt:1: expected one function name"),
        ("a,b,1\n", r"txt:1: expected one function name"),
        ("a\nb c\n", r"txt:2: expected one function name"),
        ("a\nb;c\n", r"txt:2: expected one function name"),
        ("a\nb/0\n", r"txt:2: expected one function name"),
        ("a\n<<<<<<< HEAD\n", r"txt:2: expected one function name"),
        ("# nothing\n", "it names no functions"),
        ("a\n".encode("utf-16"), "save it as UTF-8"),
        (b"\x1f\x8b\x08\0", "unpack it first"),
        (b"\xfflprofi\x81\0", "PGO profile"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\1\2\0", "not a profile in any format"),
    ],
)
def test_a_mistake_is_named(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, content)


def test_an_endless_line_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"txt:2: the line is longer than the limit"):
        read_text(tmp_path, "a\n" + "b" * (MAX_LINE_LENGTH + 1))


def test_section_names_and_bolts_names(tmp_path):
    profile = read_text(tmp_path, ".text.startup.main\n.text.f\ng/src/g.c/1\n")
    assert profile.functions == [FunctionId("main"), FunctionId("f"), FunctionId("g", "g.c", 1)]


@pytest.fixture(scope="module")
def statics(tmp_path_factory):
    """one.c and two.c each have a static `helper`, and that of two.c is the larger."""
    folder = tmp_path_factory.mktemp("statics")
    compile_all(
        folder,
        {
            "main.c": c_main("one", "two", "last") + c_functions("last"),
            "one.c": with_helper("one", "x + 1"),
            "two.c": with_helper("two", "x * x / 7"),
        },
    )
    return folder


@pytest.mark.parametrize(
    ("name", "moved"),
    [
        ("helper", [1, 1]),
        ("helper/1", [1, 0]),
        ("helper/2", [0, 1]),
        ("# two.c\nhelper", [0, 1]),
        ("two.c:helper", [0, 1]),
        ("/my src/one.c;helper", [1, 0]),
        (".text.help*", [1, 1]),
    ],
)
def test_a_list_picks_static_functions(statics, name, moved):
    config = "targets:\n  app:\n    algorithm: user\n    order: app.order\n"
    write(statics, {"linkorder.yaml": config, "app.order": f"last\n{name}\nmain\n"})
    assert "warning" not in link(statics, "bfd", "main.o", "one.o", "two.o").stderr
    first, last = (addresses_of(statics / "app", name)[0] for name in ("last", "main"))
    assert [first < address < last for address in addresses_of(statics / "app", "helper")] == moved


def test_in_call_graph_text_the_last_object_wins(statics):
    write(statics, {"graph.txt": "main helper 5\n"})
    for objects in (["one.o", "two.o"], ["two.o", "one.o"]):
        text = order(statics, "--profile", "graph.txt", "--format", "script", "main.o", *objects)
        assert [line.split(".")[0].strip() for line in text if "helper" in line] == [objects[1][:3]]


def test_unknown_and_repeated_names_are_one_line_each(statics):
    write(statics, {"typos.order": "two\na\nb\none\ntwo\nc\nd\nhelper/3\none\n"})
    words = ["--algorithm", "user", "--profile", "typos.order", "main.o", "one.o", "two.o"]
    result = linkorder("order", *words, cwd=statics)
    assert result.stdout == "two\none\n"
    assert result.stderr.splitlines() == [
        "linkorder: warning: typos.order has 2 repeated names: two, one",
        "linkorder: warning: typos.order has 5 unknown names: a, b, c, ...",
    ]


WILDCARDS = [
    ".text.main\n.text.parse_*\n.text.emit\n",
    ".text.*_a\n.text.parse_[bc]\n.text.em?t*\n.text.parse_a\n",
    "*emit*\n.text.main\n.text*parse*\n",
]


@pytest.mark.parametrize("text", WILDCARDS)
def test_wildcards_give_the_order_that_gold_gives(tmp_path, text):
    names = ["parse_c", "emit_a", "parse_a", "idle", "emit", "parse_b"]
    objects = compile_all(tmp_path, {"a.c": c_functions(*names) + c_main(*names)}, "-O1")
    write(tmp_path, {"list": text})
    gold = ["-fuse-ld=gold", "-Wl,--section-ordering-file=list"]
    run("gcc", *gold, "-o", "by-gold", *objects, cwd=tmp_path)
    run("gcc", "-o", "app", *objects, cwd=tmp_path)
    linkorder("merge", "-o", "stored", "list", cwd=tmp_path)
    for words in (["list", *objects], ["stored", "app"]):
        listed = order(tmp_path, "--profile", *words)
        by_gold = layout(tmp_path / "by-gold", ["main", *names])  # It puts the listed ones last.
        assert "idle" not in listed and by_gold[-len(listed) :] == listed


def test_demangled_names_are_neither_patterns_nor_statics(tmp_path):
    names = ["f(char*)", "ns::g", "operator[]", "a.b::c", "h[abi:cxx11]"]
    profile = read_text(tmp_path, "\n".join(names))
    assert profile.functions == list(map(FunctionId, names))
    assert not any(map(is_wildcard, names))


def test_the_list_of_llvm_profdata(tmp_path):
    sources = {
        "a.c": c_functions("helper", prefix="static ") + "int early(int x) { return helper(x); }",
        "b.c": c_functions("helper", prefix="static ") + "int never(int x) { return helper(x); }",
        "main.c": "int early(int); int main(int argc, char **v) { return early(argc) == 0; }",
    }
    temporal = ["-O0", "-fprofile-generate", "-mllvm", "-pgo-temporal-instrumentation"]
    objects = compile_all(tmp_path, sources, *temporal, compiler="clang")
    run("clang", "-fprofile-generate", "-o", "traced", *objects, cwd=tmp_path)
    run(tmp_path / "traced", env={"LLVM_PROFILE_FILE": str(tmp_path / "a.profraw")})
    run("llvm-profdata-19", "merge", "-o", "a.profdata", "a.profraw", cwd=tmp_path)
    run("llvm-profdata-19", "order", "--output=app.order", "a.profdata", cwd=tmp_path)
    lines = (tmp_path / "app.order").read_text().splitlines()
    listed = [line for line in lines if not line.startswith("#")]
    assert sorted(listed) == ["early", "helper", "main"]

    compile_all(tmp_path, sources, "-O0", compiler="clang")
    write(tmp_path, {"linkorder.yaml": "targets:\n  app: {algorithm: user, order: app.order}\n"})
    assert "3 functions" in link(tmp_path, "lld", *objects, compiler="clang").stderr
    assert_placed(tmp_path / "app", listed)
    assert layout(tmp_path / "app", ["helper", "never"]) in (
        ["helper", "helper", "never"],
        ["helper", "never", "helper"],
    )


@pytest.mark.parametrize("content", [LIST, GRAPH])
def test_small_text_files_load_no_other_reader(tmp_path, content):
    write(tmp_path, {"p.txt": content})
    code = (
        "import pathlib, sys, linkorder.ordering.evidence as o;"
        "o.read_profiles([pathlib.Path('p.txt')] * 2); print(*sys.modules)"
    )
    loaded = run(sys.executable, "-c", code, cwd=tmp_path).stdout
    assert re.search(r"formats\.(order_list|call_graph_text)", loaded)
    assert not any(
        word in loaded for word in ("numpy", "formats.perf", "callgrind", "gprof", "demangle")
    )
