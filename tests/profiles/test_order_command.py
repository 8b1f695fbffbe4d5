"""`linkorder order`: each format is given to the tool that it is for."""

import json

import pytest
from profiled import order

from link.linking import c_functions, c_main, compile_all
from support import assert_placed, layout, linkorder, run, symbols, write

WANTED = ["z", "inner", "main", "y", "x"]
OBJECTS = ["main.o", "a.o", "libb.a"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("order")
    static = c_functions("inner", prefix="static ")
    sources = {
        "main.c": c_main("x", "y", "z", "cold"),
        "a.c": c_functions("x", "cold", "y"),
        "b.c": static + "int z(int x) { return inner(x) + 1; }",
    }
    compile_all(folder, sources)
    run("ar", "rc", "libb.a", "b.o", cwd=folder)
    run("gcc", "-Wl,--emit-relocs", "-o", "app", *OBJECTS, cwd=folder)
    graph = "main z 50\nz inner 90\nmain y 7\ny x 30\n"
    write(folder, {"list": "\n".join(WANTED), "graph": graph})
    return folder


def listed(folder, output, *words):
    order(folder, "--algorithm", "user", "--profile", "list", "-o", output, *words)


@pytest.mark.parametrize(
    ("format_", "linker", "option"),
    [
        ("symbols", "lld", "--symbol-ordering-file="),
        ("sections", "gold", "--section-ordering-file="),
        ("script", "bfd", "-T,"),
        ("script", "lld", "-T,"),
    ],
)
def test_the_linker_follows_it(folder, tmp_path, format_, linker, option):
    listed(folder, tmp_path / "order", "--format", format_, *OBJECTS)
    flags = [f"-fuse-ld={linker}", f"-Wl,--fatal-warnings,{option}{tmp_path}/order"]
    run("gcc", *flags, "-o", tmp_path / "app", *OBJECTS, cwd=folder)
    assert_placed(tmp_path / "app", WANTED)
    assert run(tmp_path / "app").stdout == run(folder / "app").stdout


def test_bolt_follows_it(folder, tmp_path):
    listed(folder, tmp_path / "order", "app")
    options = ["-reorder-functions=user", f"-function-order={tmp_path}/order"]
    said = run("llvm-bolt-19", "app", "-o", tmp_path / "app", *options, cwd=folder)
    assert "can't find" not in said.stdout + said.stderr
    assert_placed(tmp_path / "app", WANTED)


def test_lld_reads_the_call_graph_as_we_do(folder, tmp_path):
    order(folder, "--profile", "graph", "--format", "call-graph", "-o", tmp_path / "g", *OBJECTS)
    assert (tmp_path / "g").read_text() == (folder / "graph").read_text()
    flags = f"-Wl,--call-graph-ordering-file={tmp_path}/g,--call-graph-profile-sort=hfsort"
    run("gcc", "-fuse-ld=lld", flags, "-o", tmp_path / "app", *OBJECTS, cwd=folder)
    ours = order(folder, "--profile", "graph", "--algorithm", "C3", *OBJECTS)
    assert ours == layout(tmp_path / "app", WANTED)


def test_json(folder, tmp_path):
    listed(folder, tmp_path / "order", "--format", "json", *OBJECTS)
    document = json.loads((tmp_path / "order").read_text())
    assert [entry["symbols"] for entry in document["order"]] == [[name] for name in WANTED]
    (size,) = [symbol.size for symbol in symbols(folder / "b.o") if symbol.name == "z"]
    entry = {"symbols": ["z"], "section": ".text.z", "object": "libb.a(b.o)", "size": size}
    assert (document["version"], document["order"][0]) == (1, entry | {"cluster": 0})


def test_options_reach_the_algorithm(folder):
    def clusters(*options):
        words = ["--profile", "graph", "--algorithm", "hfsort", "--format", "json", *options]
        return len(
            {e["cluster"] for e in json.loads("".join(order(folder, *words, "app")))["order"]}
        )

    assert clusters() < clusters("--option", "max_cluster_size=1") == 5


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--algorithm random --option sed=1", "--option: unknown key 'sed'; did you mean 'seed'?"),
        ("--algorithm random --option seed=x", "--option: seed: expected a whole number, not 'x'"),
        ("--algorithm random --option seed", "--option: seed: the value is missing"),
        ("--algorithm random --option seed=1 --option seed=2", "the key 'seed' is repeated"),
        ("--algorithm hfsort --option max_cluster_size=0", "must be at least 1"),
        ("--algorithm user --option seed=1", "the user algorithm has no options"),
        ("--algorithm hfsrot", "did you mean 'hfsort'?"),
        ("-o ./app", "the output would replace the input app"),
        ("-o list", "the output would replace the input list"),
        ("--format sections", "give the objects"),
    ],
)
def test_wrong_use(folder, words, message):
    result = linkorder("order", "--profile", "list", *words.split(), "app", cwd=folder, status=2)
    assert message in result.stderr
