"""Link commands as builds really write them."""

import random
import shutil

import pytest
from linking import (
    LINKERS,
    ORDER,
    SOURCES,
    assert_runs_as_plain,
    c_main,
    compile_all,
    launch,
    link,
    link_ordered,
    use,
    want_order,
    with_helper,
)

from linkorder.link.command import LinkCommand
from linkorder.link.response_files import write_response_file
from linkorder.profile.model import FunctionId
from support import addresses, assert_placed, layout, run, write, write_script


@pytest.mark.parametrize("linker", LINKERS)
def test_nested_response_files(tmp_path, linker):
    compile_all(tmp_path, SOURCES)
    (tmp_path / "a.o").rename(tmp_path / "it's a.o")
    files = {
        "outer.rsp": "main.o\r\n@inner.rsp\t-o 'app'",
        "inner.rsp": '"it\'s a.o" -Wl,@linker.rsp',
        "linker.rsp": "b.o --gc-sections",
    }
    write(tmp_path, files)
    want_order(tmp_path, ORDER)
    launch(tmp_path, "--", "gcc", *use(linker), "@outer.rsp")
    assert_placed(tmp_path / "app", ORDER)


def test_a_command_too_long_for_one_line(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    write(tmp_path, {"long.rsp": " ".join(objects + [f"-L{'x' * 200}{n}" for n in range(550)])})
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "lld", "@long.rsp", compiler="clang")
    assert_placed(tmp_path / "app", ORDER)


def test_a_response_file_that_includes_itself_is_refused(tmp_path):
    want_order(tmp_path, ORDER)
    write(tmp_path, {"loop.rsp": "@loop.rsp @loop.rsp"})
    assert "limit of 64" in link(tmp_path, "bfd", "@loop.rsp", status=1).stderr


def test_response_files_keep_any_word(tmp_path):
    generator = random.Random(1)
    letters = "ab \t\n'\"\\é$#"
    words = [
        "x" + "".join(generator.choices(letters, k=generator.randrange(8))) for _ in range(200)
    ]
    write_response_file(tmp_path / "words", words)
    assert LinkCommand.parse(["cc", f"@{tmp_path}/words"]).words[1:] == tuple(words)
    missing = run("gcc", "-c", "-w", f"@{tmp_path}/words", status=1, env={"LC_ALL": "C"}).stderr
    assert all(word in missing for word in words if word.isascii() and word.isprintable())


@pytest.mark.parametrize(
    "words",
    [
        "gcc -oapp",
        "gcc --output=app",
        "gcc -Wl,-o,app",
        "gcc -o other -Xlinker -o -Xlinker app",
        "ccache gcc -o app",
        "cmake -E env X=1 gcc -o app",
        "mold -run gcc -o app",
    ],
)
def test_spellings_and_launchers(tmp_path, words):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    launch(tmp_path, "--", *words.split(), *objects, env={"CCACHE_DIR": str(tmp_path / "cache")})
    assert_placed(tmp_path / "app", ORDER)
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize("linker", LINKERS)
def test_a_relocatable_link_passes_through(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    assert link(tmp_path, linker, "-r", "-nostdlib", *objects).stderr == ""
    run("gcc", *use(linker), "-r", "-nostdlib", *objects, "-o", "plain", cwd=tmp_path)
    assert (tmp_path / "app").read_bytes() == (tmp_path / "plain").read_bytes()
    assert not (tmp_path / ".linkorder").exists()


@pytest.mark.parametrize(
    ("linker", "option", "text"),
    [
        ("lld", "--symbol-ordering-file", "b2\na2\n"),
        ("lld", "--call-graph-ordering-file", "b2 a2 100\n"),
        ("gold", "--section-ordering-file", ".text.b2\n.text.a2\n"),
    ],
)
def test_the_users_own_order_wins(tmp_path, linker, option, text):
    objects = compile_all(tmp_path, SOURCES)
    write(tmp_path, {"own.txt": text})
    want_order(tmp_path, ORDER, "    on_error: fail\n")
    result = link(tmp_path, linker, *objects, f"-Wl,{option},own.txt")
    assert result.stderr == f"linkorder: app: not ordered: the link has its own {option}\n"
    assert_placed(tmp_path / "app", ["b2", "a2"])


@pytest.mark.parametrize("linker", LINKERS)
def test_the_users_map_and_dependency_file_describe_the_result(tmp_path, linker):
    sources = {"main.c": c_main("a", "b"), "a.c": with_helper("a"), "b b.c": with_helper("b")}
    words = [*compile_all(tmp_path, sources), "-Wl,-Map,app.map"]
    words += [] if linker == "gold" else ["-Wl,--dependency-file=app.d"]
    want_order(tmp_path, ["b", FunctionId("helper", "b b.c"), "main"])
    link_ordered(tmp_path, linker, *words)
    text = (tmp_path / "app.map").read_text()
    assert "b b.o" in text and ".linkorder/" not in text
    address = f"{addresses(tmp_path / 'app')['main']:x}"
    assert any(line.split()[-1:] == ["main"] and address in line for line in text.splitlines())
    if linker != "gold":
        text = (tmp_path / "app.d").read_text()
        assert text.startswith("app:") and "b.o" in text and ".linkorder/" not in text


@pytest.mark.parametrize("linker", LINKERS)
def test_a_map_on_standard_output_is_printed_once(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    lines = link_ordered(tmp_path, linker, *objects, "-Wl,-M").stdout.splitlines()
    last_words = [word for line in lines for word in line.split()[-1:]]
    assert [word for word in last_words if word in ORDER] == ORDER


@pytest.mark.parametrize("linker", LINKERS)
def test_a_real_link_error_reaches_the_user_unchanged(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    plain = run("gcc", *use(linker), "-o", "app", *objects[:2], cwd=tmp_path, status=1)
    result = link(tmp_path, linker, *objects[:2], status=1)
    assert sorted(result.stderr.splitlines()) == sorted(plain.stderr.splitlines())
    assert not (tmp_path / "app").exists()


def test_a_linkers_warning_is_shown_once(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    assert link(tmp_path, "bfd", *objects, "-s", "-Wl,-z,nonsense").stderr.count("nonsense") == 1


@pytest.mark.parametrize(
    ("compiler", "flags", "magic"),
    [
        ("clang", "--target=wasm32 -nostdlib -Wl,--no-entry,--export-all", b"\0asm"),
        ("clang", "--target=x86_64-windows-gnu -fuse-ld=lld -nostdlib -Wl,-e,a1", b"MZ"),
        ("gcc", "-nostdlib -static -Wl,--oformat=binary,-e,a1", b""),
    ],
)
def test_output_that_is_not_elf_is_left_unordered(tmp_path, compiler, flags, magic):
    target = [flag for flag in flags.split() if flag.startswith("--target")]
    objects = compile_all(tmp_path, {"a.c": SOURCES["a.c"]}, *target, compiler=compiler)
    want_order(tmp_path, ["a3", "a1"], "    on_error: fail\n")
    result = launch(tmp_path, "--", compiler, *flags.split(), *objects, "-o", "app")
    assert result.stderr == "linkorder: app: not ordered: its output isn't an ELF file\n"
    assert next(tmp_path.glob("app*")).read_bytes().startswith(magic)


def wrapped_lld(folder, text):
    """Options for an lld that runs `text` before each link that is given an order."""
    lines = f"for a; do case $a in --symbol-ordering-file=*) order=${{a#*=}}; {text};; esac; done"
    write_script(folder / "tools/ld.lld", f'{lines}\nexec {shutil.which("ld.lld")} "$@"')
    return "-Btools"


@pytest.mark.parametrize("order", [ORDER, ["main", "a2", "b1", "b3"]], ids=["mixed", "rising"])
def test_an_order_that_the_linker_ignores_is_noticed(tmp_path, order):
    words = [*compile_all(tmp_path, SOURCES), wrapped_lld(tmp_path, ': >"$order"')]
    want_order(tmp_path, order)
    result = link(tmp_path, "lld", *words)
    assert result.stderr.startswith("linkorder: warning: app: not ordered: lld didn't follow the")
    assert result.stderr.count("\n") == 1
    assert_runs_as_plain(tmp_path, "lld", *words)


@pytest.mark.parametrize("on_error", ["warn", "fail"])
def test_on_error_decides_when_only_the_ordered_link_fails(tmp_path, on_error):
    words = [*compile_all(tmp_path, SOURCES), wrapped_lld(tmp_path, "echo error: no >&2; exit 1")]
    want_order(tmp_path, ORDER, f"    on_error: {on_error}\n")
    result = link(tmp_path, "lld", *words, status=int(on_error == "fail"))
    assert result.stderr.endswith("the ordered link failed: error: no\n")
    assert result.stderr.count("\n") == 1
    assert (tmp_path / "app").exists() == (on_error == "warn")


def test_retraining_gets_past_a_profile_that_would_fail_the_build(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ["x", "y"], '    on_error: fail\n    train: "{target}"\n')
    link(tmp_path, "bfd", *objects, status=1)
    assert "warning" in link(tmp_path, "bfd", *objects, env={"LINKORDER_RETRAIN": "1"}).stderr


@pytest.mark.parametrize("linker", LINKERS)
def test_a_function_in_a_library_that_a_script_names_does_not_fail_the_order(tmp_path, linker):
    exits = {"exits.c": "int atexit(void *); int exits(void) { return atexit(exits); }"}
    objects = compile_all(tmp_path, SOURCES | exits, "-w")
    want_order(tmp_path, [*ORDER, "atexit"])
    result = link_ordered(tmp_path, linker, *objects)
    assert_placed(tmp_path / "app", ORDER)
    found = layout(tmp_path / "app")
    moved = found[found.index("atexit") - 1] == ORDER[-1]
    assert ("6 functions placed," if moved else "5 functions placed (1 more") in result.stderr
