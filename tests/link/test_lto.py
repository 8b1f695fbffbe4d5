"""Links that generate code, and the files that they write beside their output."""

import shutil

import pytest
from linking import (
    LINKERS,
    ORDER,
    SOURCES,
    TWO_HELPERS,
    assert_runs_as_plain,
    c_main,
    compile_all,
    link,
    link_ordered,
    use,
    want_order,
    with_helper,
)

from linkorder.profile.model import FunctionId
from support import LINKORDER, assert_placed, layout, run, write, write_script


def files_in(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*"))
    return {str(path) for path in paths if path.parts[0] != ".linkorder"}


@pytest.mark.parametrize("linker", ["bfd", "gold", "mold"])
def test_gcc_generates_code_once_even_for_a_stripped_output(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES, "-flto", "-g")
    write_script(tmp_path / "tools/as", f'echo >>runs; exec {shutil.which("as")} "$@"')
    want_order(tmp_path, ORDER)
    words = [*objects, "-flto", "-Btools", "-s"]
    link_ordered(tmp_path, linker, *words)
    assert (tmp_path / "runs").read_text() == "\n"
    assert_placed(next(tmp_path.glob(".linkorder/*/symbols")), ORDER)
    assert_runs_as_plain(tmp_path, linker, *words)


@pytest.mark.parametrize("linker", ["lld", "bfd", "mold"])
def test_thinlto_generates_code_once(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES, "-flto=thin", compiler="clang")
    want_order(tmp_path, ORDER)
    write_script(
        tmp_path / "cc", 'case $* in *"-###") exec clang "$@";; *) exec clang "$@" 2>>passes;; esac'
    )
    words = [*objects, "-flto=thin", "-Wl,-plugin-opt=-debug-pass=Executions,-plugin-opt=jobs=1"]
    counts = []
    for start in (
        lambda: run("./cc", *use(linker), *words, cwd=tmp_path),
        lambda: link(tmp_path, linker, *words, compiler="./cc"),
    ):
        start()
        counts.append((tmp_path / "passes").read_text().count("Assembly Printer' on Function 'b3'"))
        (tmp_path / "passes").unlink()
    assert counts[0] == counts[1] > 0
    assert_placed(tmp_path / "app", ORDER)


@pytest.mark.parametrize("linker", LINKERS)
def test_statics_of_one_name_under_thinlto(tmp_path, linker):
    sources = TWO_HELPERS | {"b.c": with_helper("b", "x * x")}
    words = [*compile_all(tmp_path, sources, "-flto=thin", compiler="clang"), "-flto=thin"]
    want_order(tmp_path, ["main", FunctionId("helper", duplicate=2), "b"])
    link_ordered(tmp_path, linker, *words, compiler="clang")
    helpers = 2 if linker in ("lld", "gold") else 1  # These two can only be given the name.
    assert_placed(tmp_path / "app", ["main", *["helper"] * helpers, "b"])


INITIALISER = """int puts(const char *);
__attribute__((constructor)) static void start(void) {{ puts("{0}"); }}
__attribute__((noinline)) int {0}(int x) {{ return x + puts("{0} runs"); }}
"""


@pytest.mark.parametrize(
    ("compiler", "flag", "linker"),
    [
        ("gcc", "-flto", "bfd"),
        ("gcc", "-flto", "mold"),
        ("clang", "-flto", "mold"),
        ("clang", "-flto=thin", "mold"),
    ],
)
def test_a_mix_of_native_and_lto_code_behaves_as_before(tmp_path, compiler, flag, linker):
    parts = {name: {f"{name}.c": INITIALISER.format(name)} for name in ("a", "b", "c", "d")}
    main = c_main("a", "b", "c") + "int d(int); int dead(void) { return d(1); }"
    compile_all(tmp_path, {"main.c": main} | parts["b"], flag, compiler=compiler)
    compile_all(tmp_path, parts["a"] | parts["c"] | parts["d"], compiler=compiler)
    run("llvm-ar-19" if compiler == "clang" else "gcc-ar", "rcs", "libb.a", "b.o", cwd=tmp_path)
    run("ar", "rcs", "libcd.a", "c.o", "d.o", cwd=tmp_path)
    words = [
        "main.o",
        "a.o",
        "-Wl,--whole-archive",
        "libb.a",
        "-Wl,--no-whole-archive",
        "libcd.a",
        flag,
    ]
    want_order(tmp_path, ["c", "main", "a", "b"])
    link_ordered(tmp_path, linker, *words, compiler=compiler)
    assert_placed(tmp_path / "app", ["c", "main", "a", "b"])
    assert_runs_as_plain(tmp_path, linker, *words, compiler=compiler)


def test_mold_keeps_the_plain_link_if_generated_objects_would_export_more(tmp_path):
    compile_all(tmp_path, SOURCES, "-flto", "-fPIC", compiler="clang")
    compile_all(tmp_path, {"main.c": SOURCES["main.c"]}, "-fPIC", compiler="clang")
    run("llvm-ar-19", "rcs", "libab.a", "a.o", "b.o", cwd=tmp_path)
    words = ["-shared", "-flto", "main.o", "libab.a", "-Wl,--exclude-libs,ALL"]
    want_order(tmp_path, ORDER)
    link(tmp_path, "mold", *words, compiler="clang")
    run("clang", *use("mold"), *words, "-o", "plain", cwd=tmp_path)
    assert run("nm", "-Dj", tmp_path / "app").stdout == run("nm", "-Dj", tmp_path / "plain").stdout


@pytest.mark.parametrize(
    ("compiler", "linker", "flags"),
    [
        ("clang", "lld", "-flto=thin -g -gsplit-dwarf"),
        ("clang", "lld", "-flto -g -gsplit-dwarf"),
        ("gcc", "bfd", "-g -gsplit-dwarf extra.c"),
        ("gcc", "bfd", "--coverage extra.c"),
        ("gcc", "bfd", "-Wl,-Map=%.map"),
    ],
)
def test_files_beside_the_output_are_those_of_the_plain_link(tmp_path, compiler, linker, flags):
    made = {}
    for name in ("plain", "ordered"):
        folder = tmp_path / name
        lto = [flag for flag in flags.split() if "-flto" in flags and flag[:2] in ("-f", "-g")]
        words = [*compile_all(folder, SOURCES, *lto, compiler=compiler), *flags.split()]
        write(folder, {"extra.c": "int extra(void) { return 1; }", "bin/keep": ""})
        want_order(folder, ORDER)
        if name == "plain":
            run(compiler, *use(linker), *words, "-o", "bin/app", cwd=folder)
        else:
            link_ordered(folder, linker, *words, compiler=compiler, output="bin/app")
            shutil.rmtree(folder / "bin/.linkorder")
            assert b".linkorder" not in (folder / "bin/app").read_bytes()
        run(folder / "bin/app")
        made[name] = files_in(folder)
    assert made["plain"] == made["ordered"]
    assert_placed(tmp_path / "ordered/bin/app", ORDER)


@pytest.mark.parametrize("flags", [[], ["-flto"]])
def test_the_launcher_in_the_linkers_place(tmp_path, flags):
    objects = compile_all(tmp_path, SOURCES, *flags)
    write_script(tmp_path / "tools/ld", f'exec {LINKORDER} link -- {shutil.which("ld.bfd")} "$@"')
    want_order(tmp_path, ORDER)
    command = ["gcc", "-Btools", *flags, *objects, "-o", "app"]
    run(*command, cwd=tmp_path)
    assert_placed(tmp_path / "app", ORDER)
    again = run(*command, cwd=tmp_path, env={"LINKORDER_VERBOSE": "1"})
    assert again.stderr.count("ld.bfd ") == (2 if flags else 1)


@pytest.mark.parametrize("linker", LINKERS)
def test_a_static_that_thinlto_renames_with_another_hash(tmp_path, linker):
    imported = with_helper("a").replace("__attribute__((noinline)) int a(", "int a(")
    sources = {"main.c": c_main("a", "b1"), "a.c": imported, "b.c": SOURCES["b.c"]}
    words = [*compile_all(tmp_path, sources, "-flto=thin", compiler="clang"), "-flto=thin"]
    want_order(tmp_path, ["b1", "helper.llvm.1234", "main"])
    link_ordered(tmp_path, linker, *words, compiler="clang")
    (renamed,) = [name for name in layout(tmp_path / "app") if name.startswith("helper.llvm.")]
    assert_placed(tmp_path / "app", ["b1", renamed, "main"])


def test_gcc_lto_that_the_link_command_does_not_mention(tmp_path):
    objects = compile_all(tmp_path, SOURCES, "-flto", "-fno-function-sections")
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "bfd", *objects)
    assert_placed(tmp_path / "app", ORDER)
