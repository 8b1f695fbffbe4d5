"""Hot code is placed, whatever its symbols, its sections and the way that it reaches the linker."""

import os
import shutil

import pytest
from linking import (
    AS_IF_COMPILED,
    EVERY_LINKER,
    LINKERS,
    ORDER,
    SOURCES,
    assert_runs_as_plain,
    c_functions,
    c_main,
    compile_all,
    count_links,
    launch,
    link_ordered,
    s_function,
    use,
    want_order,
    with_helper,
)

from support import assert_placed, layout, run, write


@pytest.mark.parametrize("linker", LINKERS)
def test_a_function_of_size_0_is_not_an_alias_of_the_next(tmp_path, linker):
    never = "void {}(void) {{ __builtin_unreachable(); }}\n".format
    text = never("a_never") + c_functions("b1") + never("z_never") + c_functions("b2", "b3")
    objects = compile_all(tmp_path, SOURCES | {"b.c": text}, compiler="clang")
    want_order(tmp_path, ORDER)
    assert "5 functions placed," in link_ordered(tmp_path, linker, *objects).stderr
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize("linker", LINKERS)
def test_labels_without_a_type_or_a_size(tmp_path, linker):
    text = "".join(s_function(name, 4) for name in ("l1", "l2", "l3"))
    text = AS_IF_COMPILED + text.replace(".type", "#").replace(".size", "#")
    objects = compile_all(tmp_path, SOURCES | {"labels.s": text})
    want_order(tmp_path, order := ["l3", "main", "l1", "a1"])
    assert "4 functions placed," in link_ordered(tmp_path, linker, *objects).stderr
    assert_placed(tmp_path / "app", order)


@pytest.mark.parametrize("linker", LINKERS)
def test_the_sections_of_basic_blocks(tmp_path, linker):
    text = "volatile int v; int b1(int); int a1(int x) { if (x > 3) v = b1(x); return v + 1; }"
    sources = {"main.c": c_main("a1"), "a.c": text, "b.c": SOURCES["b.c"]}
    objects = compile_all(tmp_path, sources, "-fbasic-block-sections=all", compiler="clang")
    want_order(tmp_path, order := ["b1", "a1.__part.2", "main", "a1"])
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", order)
    assert_runs_as_plain(tmp_path, linker, *objects)


@pytest.mark.parametrize("linker", EVERY_LINKER)
@pytest.mark.parametrize("order", [ORDER, [*ORDER, "a2", "b2"]], ids=["some", "all"])
def test_large_model_code(tmp_path, linker, order):
    objects = compile_all(tmp_path, SOURCES, "-mcmodel=large", compiler="clang")
    want_order(tmp_path, order)
    link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", order)
    assert_runs_as_plain(tmp_path, linker, *objects)


@pytest.mark.parametrize("linker", ["lld", "mold"])
@pytest.mark.parametrize("form", ["bsd", "darwin"])
def test_bsd_archives(tmp_path, linker, form):
    sources = {"main.c": c_main("a", "b"), "a.c": with_helper("a")}
    objects = compile_all(tmp_path, sources | {"a_name_of_over_16_bytes.c": with_helper("b")})
    run("llvm-ar", f"--format={form}", "rcs", "libab.a", *objects[1:], cwd=tmp_path)
    want_order(tmp_path, ["b", "main", "helper", "a"])
    link_ordered(tmp_path, linker, "main.o", "libab.a")
    assert_placed(tmp_path / "app", ["b", "main", "helper", "helper", "a"])
    (copy,) = tmp_path.glob(".linkorder/*/copies/*/libab.a")
    index = run("llvm-nm", "--print-armap", copy).stdout
    assert f"a in a.o\nb in {objects[2]}\n" in index


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("script", ['INPUT("a.o" sub/libb.a)', "/* a.o */ GROUP(a.o -lb)"])
def test_inputs_that_a_script_lists(tmp_path, linker, script):
    compile_all(tmp_path, SOURCES)
    write(
        tmp_path,
        {"objects.list": script, "sub/x": ""},
    )
    run("ar", "rcs", "sub/libb.a", "b.o", cwd=tmp_path)
    want_order(tmp_path, ORDER)
    words = ["main.o", "-Lsub", "objects.list"]
    assert [count_links(tmp_path, linker, *words) for _ in range(2)] == [2, 1]
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize("linker", ["bfd", "gold", "mold"])
@pytest.mark.parametrize("inputs", ["main.o a.os b.obj", "main.o -L. -lab"])
def test_gcc_lto_objects_under_any_name_or_position(tmp_path, linker, inputs):
    compile_all(tmp_path, SOURCES, "-flto", "-fno-function-sections")
    compile_all(tmp_path, {"main.c": SOURCES["main.c"]})
    run("gcc-ar", "rcs", "libab.a", "a.o", "b.o", cwd=tmp_path)
    (tmp_path / "a.o").rename(tmp_path / "a.os")
    (tmp_path / "b.o").rename(tmp_path / "b.obj")
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *inputs.split())
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize(
    "options", ["-flto=thin -fuse-ld=lld-19", "-flto=thin --ld-path=./my-linker", "-fuse-ld=lld"]
)
def test_bitcode_on_lld_under_any_name(tmp_path, options):
    objects = compile_all(tmp_path, SOURCES, "-flto=thin", compiler="clang")
    write(tmp_path, {"my-linker": f'#!/bin/sh\nexec {shutil.which("ld.lld")} "$@"\n'})
    os.chmod(tmp_path / "my-linker", 0o755)
    want_order(tmp_path, ORDER)
    launch(tmp_path, "--", "clang", *options.split(), *objects, "-o", "app")
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize("linker", LINKERS)
def test_a_percent_sign_in_the_path(tmp_path, linker):
    folder = tmp_path / "feature%2Fx"
    objects = compile_all(folder, SOURCES)
    want_order(folder, ORDER, target="a%b")
    link_ordered(folder, linker, *objects, output="a%b")
    assert_placed(folder / "a%b", ORDER)


@pytest.mark.parametrize("option", ["-Wl,-z,nosectionheader", "-Wl,-znosectionheader,-x"])
def test_a_link_that_drops_the_section_headers(tmp_path, option):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "lld22", *objects, option)
    assert_placed(next(tmp_path.glob(".linkorder/*/symbols")), ORDER)
    assert "no sections" in run("readelf", "-S", tmp_path / "app").stdout
    assert_runs_as_plain(tmp_path, "lld22", *objects, option)


def test_gnu_ld_gets_no_file_pattern_for_each_of_very_many_statics(tmp_path, monkeypatch):
    monkeypatch.setattr("linkorder.link.backends.gnu_ld.MAX_PATTERN_MATCHES", 30)
    names = [f"f{number}" for number in range(6)]
    sources = {f"{name}.c": with_helper(name) for name in names}
    objects = compile_all(tmp_path, sources | {"main.c": c_main(*names)})
    want_order(tmp_path, ["main", "helper", "f3"])
    assert [count_links(tmp_path, "bfd", *objects) for _ in range(2)] == [2, 1]
    assert_placed(tmp_path / "app", ["main", *["helper"] * 6, "f3"])
    assert "(.text.helper)" not in next(tmp_path.glob(".linkorder/*/order.ld")).read_text()
    run("gcc", *use("bfd"), *objects, "-o", "plain", cwd=tmp_path)
    assert sorted(layout(tmp_path / "app")) == sorted(layout(tmp_path / "plain"))


@pytest.mark.parametrize("option", ["-Wl,-S", "-Wl,--strip-debug"])
def test_mold_drops_the_symbols_with_the_debug_information(tmp_path, option):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "mold", *objects, option)
    assert_placed(next(tmp_path.glob(".linkorder/*/symbols")), ORDER)
