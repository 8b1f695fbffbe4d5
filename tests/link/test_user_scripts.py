"""What a user's linker script places on purpose stays, and the rest is ordered."""

import pytest
from linking import (
    LINKERS,
    ORDER,
    SOURCES,
    assert_runs_as_plain,
    c_functions,
    compile_all,
    link,
    link_ordered,
    want_order,
    with_helper,
)

from support import addresses, assert_placed, layout, run, write

SCRIPT_LINKERS = ["lld", "lld22", "bfd", "gold"]  # mold reads no SECTIONS.
BARE = ["-nostdlib", "-static", "-no-pie", "-Wl,--build-id=none"]
START = """
int a1(int), a2(int), a3(int), b1(int), b2(int), b3(int);
__attribute__((noinline)) int main(void) { return a1(1) + a2(1) + a3(1) + b1(1) + b2(1) + b3(1); }
"""
BOOT = """int main(void);
void _start(void) { __asm__ volatile("syscall" : : "a"(60), "D"(main() % 100)); }
"""
SCRIPT = """ENTRY(_start)
SECTIONS {
  . = 0x400000; /* .text : { *(.text.*) } */
  INCLUDE code.ld
  . = ALIGN(4096);
  .data : { *(.data*) *(.rodata*) *(.got*) }
  /DISCARD/ : { *(.eh_frame) *(.note*) }
}
"""
CODE = """.text : ALIGN(16) {
  KEEP(*(.text._start))
  fast_start = .; *(.text.a3) *pinned.o(.text*) fast_end = .;
  text_start = .;
  *(.text.startup .text.startup.*)
  *(.text .text.*)
  text_end = .;
}
"""


def bare_objects(folder, **more):
    sources = {"boot.c": BOOT, **SOURCES, "main.c": START} | {f"{k}.c": v for k, v in more.items()}
    return compile_all(folder, sources, "-O2", "-fno-pie")


def assert_exits_as_plain(folder, *words):
    run("gcc", "-o", "plain", *words, cwd=folder)
    expected = run(folder / "plain", status=None).returncode
    assert 0 < expected == run(folder / "app", status=None).returncode


@pytest.mark.parametrize("linker", SCRIPT_LINKERS)
@pytest.mark.parametrize("option", [["-T", "main.ld"], ["-Wl,--script=main.ld"]])
def test_code_placed_on_purpose_stays_and_is_counted(tmp_path, linker, option):
    words = [*bare_objects(tmp_path, pinned=c_functions("p1")), *BARE, *option]
    write(tmp_path, {"main.ld": SCRIPT, "code.ld": CODE})
    want_order(tmp_path, ["b3", "p1", "a1", "_start", "main", "a3", "b1"])
    result = link_ordered(tmp_path, linker, *words)
    assert "4 functions placed (3 more can't move)" in result.stderr
    found = addresses(tmp_path / "app")
    assert found["_start"] == 0x400000
    assert found["fast_start"] <= found["a3"] < found["p1"] < found["fast_end"]
    assert found["text_start"] <= found["b3"] and found["b2"] < found["text_end"]
    functions = {"a1", "a2", "b1", "b2", "b3", "main"}
    assert layout(tmp_path / "app", functions) == ["b3", "a1", "main", "b1", "a2", "b2"]
    assert_exits_as_plain(tmp_path, *words)


@pytest.mark.parametrize("linker", SCRIPT_LINKERS)
def test_an_edit_to_an_included_script_takes_effect(tmp_path, linker):
    words = [*bare_objects(tmp_path), *BARE, "-Tmain.ld"]
    write(tmp_path, {"main.ld": SCRIPT, "code.ld": CODE})
    want_order(tmp_path, ["b3", "a1", "main"])
    link_ordered(tmp_path, linker, *words)
    write(tmp_path, {"code.ld": CODE.replace("text_end", "the_end")})
    link_ordered(tmp_path, linker, *words)
    assert "the_end" in addresses(tmp_path / "app")


@pytest.mark.parametrize("linker", SCRIPT_LINKERS)
@pytest.mark.parametrize("option", ["-Tmain.ld", "-Wl,-Ttext=0x500000"])
def test_boot_code_that_is_first_by_link_order_stays_first(tmp_path, linker, option):
    compile_all(tmp_path, {"boot.c": BOOT, **SOURCES, "main.c": START}, "-fno-pie")
    words = ["boot.o", "main.o", "a.o", "b.o", *BARE, option]
    write(tmp_path, {"main.ld": SCRIPT, "code.ld": ".text : { *(.text*) }"})
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *words)
    assert layout(tmp_path / "app")[:6] == ["_start", *ORDER]
    assert_exits_as_plain(tmp_path, *words)


@pytest.mark.parametrize("linker", ["lld", "bfd"])
def test_a_script_that_only_inserts_a_section(tmp_path, linker):
    words = [*compile_all(tmp_path, SOURCES), "-Wl,-T,extra.ld"]
    script = "SECTIONS { .text.hot : { *(.text.a1) } } INSERT AFTER .text;"
    write(tmp_path, {"extra.ld": script})
    want_order(tmp_path, ORDER)
    assert "(1 more can't move)" in link_ordered(tmp_path, linker, *words).stderr
    assert_placed(tmp_path / "app", ["b3", "main", "b1", "a3"])
    assert addresses(tmp_path / "app")["a1"] > addresses(tmp_path / "app")["b2"]
    assert_runs_as_plain(tmp_path, linker, *words)


@pytest.mark.parametrize("linker", ["lld", "bfd"])
def test_a_copy_of_the_default_script(tmp_path, linker):
    words = [*compile_all(tmp_path, SOURCES, "-O2"), "-T", "default.ld"]
    script = run("ld.bfd", "-pie", "--verbose").stdout.split("=" * 50)[1]
    write(tmp_path, {"default.ld": script})
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *words, "-Wl,-z,norelro")
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *words, "-Wl,-z,norelro")


@pytest.mark.parametrize("linker", LINKERS)
def test_code_in_a_section_of_its_own_stays_between_its_markers(tmp_path, linker):
    own = c_functions("a1", prefix='__attribute__((section("hooks"))) ') + c_functions("a2", "a3")
    marks = (
        "extern char __start_hooks[], __stop_hooks[]; char *m[] = {__start_hooks, __stop_hooks};"
    )
    objects = compile_all(tmp_path, SOURCES | {"a.c": own + marks})
    want_order(tmp_path, ORDER)
    assert "(1 more can't move)" in link_ordered(tmp_path, linker, *objects).stderr
    found = addresses(tmp_path / "app")
    assert found["__start_hooks"] == found["a1"] < found["__stop_hooks"]


def test_a_script_that_names_an_object_by_path_is_not_given_a_copy(tmp_path):
    marked = with_helper("q") + 'int mark __attribute__((section(".data.mark"))) = 1;'
    compile_all(tmp_path, {"sub/q.c": marked, "r.c": with_helper("r")})
    words = [*bare_objects(tmp_path), "sub/q.o", "r.o", *BARE, "-Tmain.ld"]
    code = CODE + ". = ALIGN(4096); .marks : { marks = .; *sub/q.o(.data.mark) }"
    write(tmp_path, {"main.ld": SCRIPT, "code.ld": code})
    want_order(tmp_path, ["b3", "helper", "main"])
    link(tmp_path, "lld", *words)
    found = addresses(tmp_path / "app")
    assert found["marks"] == found["mark"] and found["b3"] < found["helper"] < found["main"]


def test_an_included_script_that_appears_in_an_earlier_folder_takes_effect(tmp_path):
    words = [*bare_objects(tmp_path), *BARE, "-Lboard", "-Lcommon", "-Tmain.ld"]
    write(tmp_path, {"main.ld": SCRIPT, "common/code.ld": CODE})
    want_order(tmp_path, ["b3", "a1", "main"])
    link_ordered(tmp_path, "bfd", *words)
    write(tmp_path, {"board/code.ld": CODE.replace("text_end", "the_end")})
    link_ordered(tmp_path, "bfd", *words)
    assert "the_end" in addresses(tmp_path / "app")
