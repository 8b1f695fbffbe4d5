"""Every linker gives exactly the order asked for."""

import random

import pytest
from linking import (
    AS_IF_COMPILED,
    EVERY_LINKER,
    ORDER,
    SOURCES,
    TWO_HELPERS,
    assert_runs_as_plain,
    c_functions,
    c_main,
    compile_all,
    link,
    link_ordered,
    sections_of,
    use,
    want_order,
    with_helper,
)

from linkorder.profile.model import FunctionId
from support import addresses, assert_placed, layout, run, symbols, write

pytestmark = pytest.mark.parametrize("linker", EVERY_LINKER)


def assert_only_the_helper_of_b_moved(binary):
    assert_placed(binary, ["main", "helper", "b"])
    found = layout(binary)
    assert found[found.index("a") - 1] == "helper"


def test_the_order_lies_inside_the_text_section(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    result = link_ordered(tmp_path, linker, *objects)
    assert result.stderr.startswith("linkorder: app: startup, 5 functions placed, hot pages ")
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *objects)
    sections = sections_of(tmp_path / "app")
    assert [row[0] for row in sections] == [row[0] for row in sections_of(tmp_path / "plain")]
    ((start, size),) = [row[1:] for row in sections if row[0] == ".text"]
    found = addresses(tmp_path / "app")
    assert all(start <= found[name] < start + size for name in [*ORDER, "a2", "_start"])
    assert run("readelf", "-a", tmp_path / "app").stderr == ""
    run("strip", "-o", "stripped", "app", cwd=tmp_path)
    assert run(tmp_path / "stripped").stdout == run(tmp_path / "plain").stdout


@pytest.mark.parametrize("seed", range(2))
def test_random_orders_of_objects_and_archives(tmp_path, linker, seed):
    names = [f"f{number}" for number in range(40)]
    sources = {f"part{n}.c": c_functions(*names[n::4]) for n in range(4)}
    main, *parts = compile_all(tmp_path, {"main.c": c_main(*names), **sources})
    run("ar", "rcs", "libparts.a", *parts[:2], cwd=tmp_path)
    order = random.Random(seed).sample([*names, "main"], 25)
    want_order(tmp_path, order)
    link_ordered(tmp_path, linker, main, *parts[2:], "libparts.a")
    assert_placed(tmp_path / "app", order)


@pytest.mark.parametrize("kind", ["rcs", "rcsT"])
@pytest.mark.parametrize("spelling", [["lib dïr/libab.a"], ["-Llib dïr", "-lab"]])
def test_only_the_hot_one_of_two_statics_in_an_archive_moves(tmp_path, linker, kind, spelling):
    compile_all(tmp_path, TWO_HELPERS)
    (tmp_path / "lib dïr").mkdir()
    run("ar", kind, "lib dïr/libab.a", "a.o", "b.o", cwd=tmp_path)
    inputs = {path: path.read_bytes() for path in tmp_path.rglob("*.[ao]")}
    want_order(tmp_path, ["main", FunctionId("helper", "b.c"), "b"])
    link_ordered(tmp_path, linker, "main.o", *spelling)
    assert_only_the_helper_of_b_moved(tmp_path / "app")
    assert_runs_as_plain(tmp_path, linker, "main.o", *spelling)
    assert inputs == {path: path.read_bytes() for path in inputs}


@pytest.mark.parametrize("archived", [False, True])
def test_statics_in_objects_of_one_name(tmp_path, linker, archived):
    sources = {
        "main.c": c_main("a", "b"),
        "one/util.c": with_helper("a"),
        "two/util.c": with_helper("b", "x * x * 12345 + 678"),
    }
    inputs = compile_all(tmp_path, sources)
    if archived:
        run("ar", "qcs", "libab.a", *inputs[1:], cwd=tmp_path)
        inputs = ["main.o", "libab.a"]
    want_order(tmp_path, ["main", FunctionId("helper", "util.c", duplicate=2), "b"])
    link_ordered(tmp_path, linker, *inputs)
    assert_only_the_helper_of_b_moved(tmp_path / "app")
    moved = run("objdump", "-d", "--disassemble=b", "app", cwd=tmp_path).stdout
    first_helper = next(one for one in symbols(tmp_path / "app") if one.name == "helper")
    assert f"{first_helper.address:x} <helper>" in moved


def test_sections_that_share_one_name(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES, "-fno-unique-section-names", compiler="clang")
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *objects)


def test_code_without_function_sections_moves_whole(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES, "-fno-function-sections")
    want_order(tmp_path, ["b3", "main", "a1"])
    result = link(tmp_path, linker, *objects)
    assert "and 1 other object were compiled without -ffunction-sections" in result.stderr
    assert_placed(tmp_path / "app", ["b1", "b2", "b3", "main", "a1", "a2", "a3"])


def test_the_c_runtime_moves_too_and_draws_no_warning(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ["_init", "b3", "_start", "main", "frame_dummy", "a1"])
    result = link_ordered(tmp_path, linker, *objects)
    assert "5 functions placed," in result.stderr
    runtime = ["deregister_tm_clones", "register_tm_clones", "__do_global_dtors_aux", "frame_dummy"]
    assert_placed(tmp_path / "app", ["b3", "_start", "main", *runtime, "a1"])
    assert_runs_as_plain(tmp_path, linker, *objects)


@pytest.mark.parametrize(
    "flags",
    [
        "-Wl,--gc-sections,--fatal-warnings",
        "-no-pie -Wl,-z,now,--build-id",
        "-static",
    ],
)
def test_link_flags(tmp_path, linker, flags):
    objects = compile_all(tmp_path, SOURCES | {"dead.c": c_functions("dead")})
    collected = ["dead"] if "gc-sections" in flags else []
    want_order(tmp_path, [*ORDER, *collected, "gone"])
    link(tmp_path, linker, *objects, *flags.split())
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *objects, *flags.split())


def test_functions_of_the_static_c_library(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    order = ["b3", "abort", "main", "qsort", "a1"]
    want_order(tmp_path, order)
    link_ordered(tmp_path, linker, *objects, "-static")
    assert layout(tmp_path / "app", order) == order
    assert addresses(tmp_path / "app")["a1"] - addresses(tmp_path / "app")["b3"] < 8192
    assert_runs_as_plain(tmp_path, linker, *objects, "-static")


@pytest.mark.parametrize("keeps_prefixes", [False, True])
def test_hot_and_cold_prefixes_split_the_order_only_if_asked(tmp_path, linker, keeps_prefixes):
    marked = c_functions("a1", "a3", prefix="__attribute__((hot)) ")
    marked += c_functions("a2", prefix="__attribute__((cold)) ")
    words = compile_all(tmp_path, SOURCES | {"a.c": marked}, "-O2")
    keeps_prefixes &= linker != "bfd"
    words += ["-Wl,-z,keep-text-section-prefix"] * keeps_prefixes
    order = ["b3", "a3", "b1", "a1"]
    want_order(tmp_path, order)
    link_ordered(tmp_path, linker, *words)
    for part in (["b3", "b1"], ["a3", "a1"]) if keeps_prefixes else [order]:
        assert_placed(tmp_path / "app", part)
    assert_runs_as_plain(tmp_path, linker, *words)
    names = [[row[0] for row in sections_of(tmp_path / file)] for file in ("app", "plain")]
    assert names[0] == names[1] and (".text.hot" in names[0]) == keeps_prefixes


def test_a_stripped_output_is_ordered_and_its_symbols_are_kept(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *objects, "-s")
    (same,) = tmp_path.glob(".linkorder/*/symbols")
    assert_placed(same, ORDER)
    assert layout(tmp_path / "app") == []
    for name, binary in (("one", "app"), ("two", same)):
        run("objcopy", "-Obinary", "-j.text", binary, name, cwd=tmp_path)
    assert (tmp_path / "one").read_bytes() == (tmp_path / "two").read_bytes()


def test_the_survivor_of_folded_functions_takes_the_hot_place(tmp_path, linker):
    same = "__attribute__((noinline)) int {}(int x) {{ return x * 1234567 + 89; }}\n".format
    sources = SOURCES | {"a.c": c_functions("a1", "a3") + same("a2")}
    objects = compile_all(tmp_path, sources | {"b.c": c_functions("b1", "b3") + same("b2")})
    flags = [] if linker == "bfd" else ["-Wl,--icf=all"]
    want_order(tmp_path, ["b3", "b2", "main", "a1"])
    link_ordered(tmp_path, linker, *objects, *flags)
    found = addresses(tmp_path / "app")
    assert (found["a2"] == found["b2"]) == bool(flags)
    assert found["b3"] < found["b2"] < found["main"] < found["a1"] < found["a3"]
    assert_runs_as_plain(tmp_path, linker, *objects, *flags)


CPP_HEADER = """
extern "C" int printf(const char *, ...);
extern "C" char etext;
struct Say { Say(const char *name) { printf("%s\\n", name); } };
template <int N> __attribute__((noinline)) int shared(int x) { if (x > N) throw x; return x; }
"""
CPP_PART = '#include "say.h"\nstatic Say say("{0}");\nint {0}(int x) {{ return shared<0>(x) + 1; }}'
CPP_MAIN = """#include "say.h"
static Say say("main");
int one(int), two(int), three(int);
int main(int argc, char **) {
  try { return one(0) + three(0) + two(argc); } catch (int x) { printf("caught %d\\n", x); }
  printf("%d\\n", (char *)&two < &etext && (char *)&one < &etext);
}
"""


def test_initialisers_exceptions_and_comdat_work_as_before(tmp_path, linker):
    write(tmp_path, {"say.h": CPP_HEADER})
    sources = {f"{name}.cpp": CPP_PART.format(name) for name in ("one", "two", "three")}
    compile_all(tmp_path, sources | {"main.cpp": CPP_MAIN}, compiler="g++")
    run("ar", "rcs", "libthree.a", "three.o", cwd=tmp_path)
    order = ["_Z5threei", "_GLOBAL__sub_I__Z3twoi", "_Z6sharedILi0EEii", "main", "_Z3twoi"]
    want_order(tmp_path, order)
    words = ["one.o", "main.o", "two.o", "-L.", "-lthree"]
    link_ordered(tmp_path, linker, *words, compiler="g++")
    assert_placed(tmp_path / "app", order)
    assert_runs_as_plain(tmp_path, linker, *words, compiler="g++")
    assert run(tmp_path / "app").stdout.endswith("caught 1\n1\n")


def test_data_with_a_hot_functions_name_keeps_its_place(tmp_path, linker):
    entry = '__attribute__((used, section("table"))) static int {} = {};\n'.format
    show = "extern int __start_table[];\nint puts(const char *);\n"
    show += '__attribute__((constructor)) void show(void) { puts(*__start_table ? "1" : "0"); }'
    tables = {"t0.c": entry("other", 0), "t1.c": entry("b3", 1), "show.c": show}
    objects = compile_all(tmp_path, SOURCES | tables)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *objects)


def test_a_shared_library_keeps_its_versions_and_hidden_names(tmp_path, linker):
    compile_all(tmp_path, SOURCES, "-fPIC")
    write(tmp_path, {"v.map": "V1 { global: a*; b1; b2; local: *; };\nV2 { b3; } V1;"})
    run("ar", "rcs", "libb.a", "b.o", cwd=tmp_path)
    words = ["-shared", "a.o", "-ub1", "libb.a", "-Wl,--version-script=v.map,-soname,libx.so"]
    order = ["b3", "a1", "b1", "a3"]
    want_order(tmp_path, order, target="libx.so")
    link_ordered(tmp_path, linker, *words, output="libx.so")
    run("gcc", *use(linker), "-o", "plain.so", *words, cwd=tmp_path)
    assert_placed(tmp_path / "libx.so", order)
    exports = [run("nm", "-Dj", tmp_path / name).stdout for name in ("libx.so", "plain.so")]
    assert exports[0] == exports[1] and "b3@@V2" in exports[0]
    run("gcc", "-o", "app", "main.o", "libx.so", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
    assert_runs_as_plain(tmp_path, linker, "main.o", "a.o", "b.o")


def test_a_copy_never_hides_the_library_that_the_search_finds(tmp_path, linker):
    compile_all(tmp_path, TWO_HELPERS, "-fPIC")
    run("ar", "rcs", "libx.a", "a.o", cwd=tmp_path)
    run("gcc", "-shared", "-o", "libx.so", "b.o", cwd=tmp_path)
    extra = compile_all(tmp_path, {"c.c": with_helper("c") + c_functions("d")})
    words = ["main.o", *extra, "-L.", "-Wl,-Bstatic", "-lx", "-Wl,-Bdynamic,-rpath,$ORIGIN", "-lx"]
    want_order(tmp_path, ["d", "main", FunctionId("helper", "a.c")])
    link_ordered(tmp_path, linker, *words)
    assert_placed(tmp_path / "app", ["d", "main"])
    assert_runs_as_plain(tmp_path, linker, *words)


def test_odd_names_stay_text(tmp_path, linker):
    names = ["a*", "x) *(.text", "é#;", "[b]"]
    assembly = "".join(
        f'.section ".text.{name}","ax",@progbits\n.type "{name}",@function\n'
        f'"{name}": .cfi_startproc\n.fill {size},1,0x90\nret\n.cfi_endproc\n'
        f'.size "{name}",.-"{name}"\n'
        for size, name in enumerate(names)
    )
    odd = {"o d;d*.s": AS_IF_COMPILED + assembly + '.section .note.GNU-stack,"",@progbits\n'}
    objects = compile_all(tmp_path, SOURCES) + compile_all(tmp_path, odd, compiler="clang")
    order = ["[b]", "b3", "a*", "main", "x) *(.text", "é#;", "a3"]
    want_order(tmp_path, order)
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", order)


@pytest.fixture(scope="module")
def many_sections(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many")
    function = '.section .text.{0},"ax"\n.type {0},@function\n{0}: ret\n.size {0},1\n'.format
    text = "".join(function(f"s{number}") for number in range(66_000))
    write(folder, {"many.s": AS_IF_COMPILED + text + '.section .note.GNU-stack,"",@progbits\n'})
    run("clang", "-c", "many.s", cwd=folder)
    return folder / "many.o"


def test_an_object_with_over_65279_sections(tmp_path, linker, many_sections):
    objects = compile_all(tmp_path, SOURCES)
    order = ["s65999", "b3", "s7", "main", "s65300"]
    want_order(tmp_path, order)
    link_ordered(tmp_path, linker, *objects, many_sections)
    assert_placed(tmp_path / "app", order)
    assert run(tmp_path / "app").stdout.strip().isdigit()
