"""Awkward links are ordered, and still give the plain link's program and its other files."""

import os
import subprocess
import threading

import pytest
from linking import (
    LINKERS,
    ORDER,
    SOURCES,
    TWO_HELPERS,
    assert_runs_as_plain,
    compile_all,
    link,
    link_ordered,
    use,
    want_order,
)

from linkorder.link.command import LinkCommand
from linkorder.profile.model import FunctionId
from support import LINKORDER, assert_placed, layout, run, write, write_script

HELPER_ORDER = ["b", FunctionId("helper", "b.c"), "main"]


def exports(binary):
    return run("nm", "-Dj", "--defined-only", binary).stdout.split()


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize(
    "option", ["-Wl,--exclude-libs,libb.a", "-Xlinker --exclude-libs -Xlinker libb.a"]
)
def test_an_options_value_is_not_taken_for_an_input(tmp_path, linker, option):
    compile_all(tmp_path, TWO_HELPERS, "-fPIC")
    run("ar", "rcs", "libb.a", "b.o", cwd=tmp_path)
    want_order(tmp_path, HELPER_ORDER)
    link_ordered(tmp_path, linker, "-shared", "main.o", "a.o", "libb.a", *option.split())
    assert {"a", "b"} & set(exports(tmp_path / "app")) == {"a"}
    assert_placed(tmp_path / "app", ["b", "helper", "main"])


@pytest.mark.parametrize(
    ("words", "inputs"),
    [
        ("cc a.o -Wl,-soname,a.o,b.o -o c.o -u d.o", "a.o b.o"),
        ("cc -Wl,--version-script -Wl,x.lds y.lds -Xlinker -R -Xlinker z.o", "y.lds"),
        ("ld -T x.ld -L lib -l m --exclude-libs=a.a a.a -h b.so", "a.a"),
    ],
)
def test_which_words_are_inputs(words, inputs):
    assert LinkCommand.parse(words.split()).inputs == inputs.split()


def test_an_output_that_is_an_input_is_left_to_the_driver(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER, target="a.o")
    before = (tmp_path / "a.o").read_bytes()
    result = run(LINKORDER, "link", "--", "gcc", *objects, "-o", "a.o", cwd=tmp_path, status=1)
    assert "same as output" in result.stderr and (tmp_path / "a.o").read_bytes() == before


@pytest.mark.parametrize("linker", LINKERS)
def test_a_version_script_is_not_a_linker_script_and_names_the_real_output(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES, "-fPIC")
    write(tmp_path, {"v.lds": 'V1 { global: main; extern "C++" { "ns::g(int)"; }; local: *; };'})
    words = ["-shared", *objects, "-Wl,--version-script,v.lds,--undefined-version"]
    words[-1] = words[-1].removesuffix(",--undefined-version" * (linker != "lld"))
    want_order(tmp_path, ORDER)
    (tmp_path / "out").mkdir()
    run("gcc", *use(linker), "-o", "out/app", *words, cwd=tmp_path)
    plain = run("objdump", "-p", "out/app", cwd=tmp_path).stdout.partition("Version definitions")[2]
    for _ in ("a full link", "a relink"):
        assert " placed" in link(tmp_path, linker, *words, output="out/app").stderr
        assert_placed(tmp_path / "out/app", ORDER)
        assert run("objdump", "-p", "out/app", cwd=tmp_path).stdout.endswith(plain) and plain
        assert b"linkorder" not in (tmp_path / "out/app").read_bytes()


@pytest.mark.parametrize("option", ["-Wl,-dT,note.ld", "-Wl,--default-script=note.ld"])
def test_the_users_default_script_still_applies(tmp_path, option):
    objects = compile_all(tmp_path, SOURCES)
    script = "SECTIONS { .package (READONLY) : { LONG(7) } } INSERT AFTER .rodata;"
    write(tmp_path, {"note.ld": script})
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "bfd", *objects, option)
    assert_placed(tmp_path / "app", ORDER)
    assert ".package" in run("readelf", "-SW", tmp_path / "app").stdout


@pytest.mark.parametrize(
    ("linker", "option", "file"),
    [
        ("lld", "--why-extract=why.txt", "why.txt"),
        ("lld", "--print-archive-stats=stats.txt", "stats.txt"),
        ("gold", "--print-symbol-counts=counts.txt", "counts.txt"),
        ("bfd", "-Map=%.map", "app.map"),
        ("bfd", "-Map=.", "app.map"),
        ("gold", "-Map=app.map", "app.map"),
    ],
)
def test_the_linkers_reports_name_the_builds_files(tmp_path, linker, option, file):
    compile_all(tmp_path, TWO_HELPERS)
    run("ar", "rcs", "libb.a", "b.o", cwd=tmp_path)
    want_order(tmp_path, HELPER_ORDER)
    link_ordered(tmp_path, linker, "main.o", "a.o", "libb.a", f"-Wl,{option}")
    text = (tmp_path / file).read_text()
    assert "libb.a" in text and ".linkorder" not in text


def test_a_binary_that_would_record_our_options_is_linked_plainly(tmp_path):
    write(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    words = [*SOURCES, "-ffunction-sections", "-frecord-command-line"]
    assert "embeds its link command" in link(tmp_path, "lld", *words, compiler="clang").stderr
    assert b"linkorder" not in (tmp_path / "app").read_bytes()


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize(
    "redirection",
    [
        "-x c - <<<'int api(void) { return 1; }' -Wl,--version-script=api.map",
        "api.o -Wl,--version-script=/dev/stdin < <(cat api.map)",
        "api.o -Xlinker --version-script -Xlinker <(cat api.map)",
        "-x c <(cat api.c) -Wl,--version-script=api.map",
        "@<(echo api.o -Wl,--version-script=api.map)",
    ],
)
def test_input_that_can_be_read_only_once(tmp_path, linker, redirection):
    objects = compile_all(tmp_path, SOURCES, "-fPIC")
    compile_all(tmp_path, {"api.c": "int api(void) { return 1; }"}, "-fPIC")
    write(tmp_path, {"api.map": "{ global: api; local: *; };"})
    want_order(tmp_path, ORDER)
    command = f"clang -fuse-ld={linker} -shared -o app {' '.join(objects)} {redirection}"
    result = run("bash", "-c", f"{LINKORDER} link -- {command}", cwd=tmp_path)
    assert " placed" in result.stderr and exports(tmp_path / "app") == ["api"]
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize("order", [ORDER, ["unknown", "names"]], ids=["ordered", "plain"])
def test_a_named_pipe(tmp_path, order):
    objects = compile_all(tmp_path, SOURCES, "-fPIC")
    want_order(tmp_path, order)
    os.mkfifo(pipe := tmp_path / "versions")
    writer = threading.Thread(target=pipe.write_text, args=["{ global: a2; local: *; };"])
    writer.start()
    command = ["gcc", "-shared", *objects, "-Wl,--version-script=versions", "-o", "app"]
    result = run(LINKORDER, "link", "--", *command, cwd=tmp_path)
    writer.join()
    assert (" placed" in result.stderr) == (order == ORDER)
    assert exports(tmp_path / "app") == ["a2"]


def test_standard_input_that_the_link_does_not_name_is_left_unread(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    script = f"{LINKORDER} link -- gcc {' '.join(objects)} -o app; cat"
    result = subprocess.run(["sh", "-c", script], cwd=tmp_path, input=b"rest", capture_output=True)
    assert result.stdout == b"rest" and b" placed" in result.stderr


@pytest.mark.parametrize("linker", ["bfd", "gold", "mold"])
def test_the_files_that_gcc_saves_stay(tmp_path, linker):
    saved = []
    for name in ("plain", "ordered"):
        folder = tmp_path / name
        words = [*compile_all(folder, SOURCES, "-flto"), "-flto", "-save-temps", "-Wl,-Map=app.map"]
        want_order(folder, ORDER)
        if name == "plain":
            run("gcc", *use(linker), "-o", "app", *words, cwd=folder)
        else:
            link_ordered(folder, linker, *words)
        saved.append({path.name for path in folder.glob("app*")})
    assert saved[0] == saved[1] and "app.ltrans0.ltrans.o" in saved[1]
    assert ".linkorder/" not in (tmp_path / "ordered/app.map").read_text()
    assert_placed(tmp_path / "ordered/app", ORDER)


def test_objects_that_lto_wrapper_keeps_in_a_cache_stay_there(tmp_path):
    """From GCC 15 on, `-flto-incremental` makes it print such objects."""
    objects = compile_all(tmp_path, SOURCES, "-flto")
    real = run("gcc", "-print-prog-name=lto-wrapper").stdout.strip()
    keep = f'mv "$made" {tmp_path}/cached.o; echo {tmp_path}/cached.o'
    write_script(tmp_path / "tools/lto-wrapper", f'{real} "$@" | while read made; do {keep}; done')
    want_order(tmp_path, ORDER)
    # `-debug` stops the plugin from deleting them, as `-flto-incremental` does.
    link(tmp_path, "bfd", *objects, "-flto", "-Btools/", "-Wl,-plugin-opt=-debug")
    assert (tmp_path / "cached.o").exists()
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize("linker", LINKERS)
def test_aliases_that_the_command_defines(tmp_path, linker):
    words = [*compile_all(tmp_path, SOURCES), "-Wl,--defsym=alias=b3,--defsym,number=0x10"]
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *words)
    assert layout(tmp_path / "app", ORDER) == ORDER
    assert_runs_as_plain(tmp_path, linker, *words)


@pytest.mark.parametrize("linker", LINKERS)
def test_garbage_is_collected_even_if_the_profile_names_it(tmp_path, linker):
    words = [*compile_all(tmp_path, SOURCES), "-Wl,--gc-sections"]
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, linker, *words)
    compile_all(tmp_path, {"main.c": SOURCES["main.c"].replace("b3(argc)", "b2(argc)")})
    link(tmp_path, linker, *words)
    assert "b3" not in layout(tmp_path / "app")
    assert_placed(tmp_path / "app", ORDER[1:])


def test_mold_keeps_the_plain_link_if_relocations_are_emitted(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    assert "--emit-relocs" in link(tmp_path, "mold", *objects, "-Wl,-q").stderr
    assert ".tex." not in run("readelf", "-SW", tmp_path / "app").stdout


@pytest.mark.parametrize(
    ("option", "file"), [("--separate-debug-file", "out/app.dbg"), ("--separate-debug-file=x", "x")]
)
def test_molds_separate_debug_file_counts_as_stripping(option, file):
    command = LinkCommand.parse(["cc", "a.o", f"-Wl,-z,now,{option}", "-o", "out/app"])
    assert command.strips and str(command.separate_debug_file) == file
    assert [each.text for each in command.with_symbols().arguments] == [
        "a.o",
        "-z",
        "now",
        "-o",
        "out/app",
    ]
