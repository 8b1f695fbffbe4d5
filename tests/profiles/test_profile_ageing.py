"""Profiles that outlive their build, and profiles of other programs, through the launcher."""

import shutil
from array import array

import pytest
from profiled import addresses_of

from link.linking import (
    c_functions,
    c_main,
    compile_all,
    link,
    link_ordered,
    want_order,
    with_helper,
)
from linkorder.elf.functions import Function
from linkorder.ordering import binding
from linkorder.profile.match import match_functions
from linkorder.profile.model import FunctionId, Profile, Windows
from linkorder.program.model import InputSection, Program
from support import assert_placed, layout, linkorder, run, write

CONFIG = "targets:\n  app:\n    algorithm: startup\n    profile: app.profile\n"


def record(folder, *arguments):
    linkorder(
        "record", "--binary", "app", "-o", "app.profile", "--", "./app", *arguments, cwd=folder
    )
    write(folder, {"linkorder.yaml": CONFIG})


def matched(wanted, program):
    """Both are written `name` or `file:name`."""

    def split(text):
        return text.rpartition(":")[::-2]

    functions = [Function(*split(text), 0, 1, 1, ":" not in text) for text in program]
    ids = [FunctionId(*split(text)) for text in wanted]
    found = match_functions(Profile(ids, samples=[1] * len(ids)), Program([], functions))[0]
    return [program[functions.index(function)] for function in found]


@pytest.mark.parametrize(
    ("wanted", "program", "expected"),
    [
        ("f", "f f.cold f.part.0", "f"),
        ("f", "a.c:f.constprop.0.isra.0 a.c:f.constprop.0.isra.0.cold", "a.c:f.constprop.0.isra.0"),
        ("a.c:f.isra.0", "a.c:f a.c:f.cold.1", "a.c:f"),
        ("a.c:f.isra.0", "a.c:f.part.0 a.c:f.isra.3 b.c:f.isra.0", "a.c:f.isra.3"),
        ("a.c:f.cold", "f a.c:f.cold.2", "a.c:f.cold.2"),
        ("a.c:f.cold", "f", ""),
        ("f.llvm.123", "b.c:f f.llvm.456", "f.llvm.456"),
        ("a.c:f", "b.c:f f.llvm.456", "f.llvm.456"),
        ("f.llvm.123", "a.c:f", "a.c:f"),
        ("f.lto_priv.0", "f.9 fg", "f.9"),
        ("a.c:f.__uniq.11", "a.c:f.__uniq.22 b.c:f.__uniq.33", "a.c:f.__uniq.22"),
        ("a.c:f b.c:g", "b.c:f b.c:g moved.c:f", "moved.c:f"),
        ("a.c:f", "f", "f"),
        ("f", "f a.c:f", "f"),
        ("f", "f@@V2", "f@@V2"),
        ("f", "f.llvm.1 f.llvm.1.__part.1", "f.llvm.1"),
        ("f.llvm.2.__part.2", "f f.__part.1 f.__part.2", "f.__part.2"),
        ("f.__part.3", "f f.__part.1 f.__part.2", ""),
        ("f.__part.3", "f g", "f"),
        ("f.avx2", "f.default f.resolver", ""),
        ("pkg.gone", "pkg.other", ""),
    ],
)
def test_what_a_name_matches(wanted, program, expected):
    assert matched(wanted.split(), program.split()) == expected.split()


CLONED = """
    #include <stdio.h>
    #include <stdlib.h>
    struct pair { int a, b; };
    __attribute__((cold, noinline)) void complain(int x) { printf("%d\\n", x); }
    static __attribute__((noinline)) int scale(struct pair *p, int by) {
      if (p->a > 1000) { complain(p->a); complain(by); abort(); }
      return p->a * by;
    }
    int idle(int x) { return x * 3; }
    int main(int argc, char **argv) {
      struct pair p = {argc, 2};
      return scale(&p, 7) == 0;
    }
"""


@pytest.mark.parametrize(("before", "after"), [("-O0", "-O2"), ("-O2", "-O0")])
def test_gccs_clones_are_ordered_without_their_cold_parts(tmp_path, before, after):
    seen = set()
    for level in (before, after):
        objects = compile_all(tmp_path, {"a.c": CLONED}, level, "-fipa-cp-clone")
        if level == before:
            run("gcc", "-o", "app", *objects, cwd=tmp_path)
            record(tmp_path)
        else:
            link_ordered(tmp_path, "bfd", *objects)
        names = layout(tmp_path / "app")
        seen.update(names)
    assert {"scale", "scale.constprop.0.isra.0", "scale.constprop.0.isra.0.cold"} <= seen
    after_main = names[names.index("main") + 1 :]
    assert after_main[0] == ("scale" if after == "-O0" else "scale.constprop.0.isra.0")
    cold_parts = [index for index, name in enumerate(names) if name.endswith(".cold")]
    assert all(abs(index - names.index(after_main[0])) > 1 for index in cold_parts)


def test_a_weeks_old_profile_orders_the_rest(tmp_path):
    names = [f"f{number}" for number in range(10)]
    objects = compile_all(tmp_path, {"main.c": c_main(*names), "f.c": c_functions(*names)})
    want_order(tmp_path, [name for kept in names[::-1] for name in (kept, f"gone_{kept}")])
    warning, summary = link(tmp_path, "lld", *objects).stderr.splitlines()
    assert "warning: app: 50% of app.profile still matches" in warning
    assert "10 functions placed" in summary
    assert_placed(tmp_path / "app", names[::-1])


@pytest.mark.parametrize("worth_numpy", [0, 100])
def test_windows_lose_only_the_functions_that_are_gone(monkeypatch, worth_numpy):
    monkeypatch.setattr(binding, "WORTH_NUMPY", worth_numpy)
    functions = [Function("a", "", 0, 4, 1, 1), Function("b", "", 4, 4, 1, 1)]
    program = Program([InputSection(0, 8, ".text", "a.o")], functions)
    columns = [0, 1, 2], [0, 0, 3], [0, 1, 2, 1, 1, 2], [0, 3, 4, 6]
    windows = Windows(*(array("I", column) for column in columns))
    profile = Profile(list(map(FunctionId, ["a", "gone", "b"])), windows=windows)
    bound = binding.bind(profile, program).problem.windows
    assert (list(bound.site_functions), list(bound.site_offsets)) == ([0, 0], [0, 7])
    assert (list(bound.members), list(bound.starts)) == ([0, 1, 1], [0, 2, 2, 3])


def test_another_build_folder_and_a_moved_file(tmp_path):
    def sources(hot_file):
        main = "int hot(int), cold(int); int main(int n) { return !(n > 5 ? cold : hot)(n); }"
        return {
            "main.c": main,
            "cold.c": with_helper("cold", "x + 1"),
            hot_file: with_helper("hot", "x * x / 7"),
        }

    old, new = tmp_path / "old", tmp_path / "new place"
    run("gcc", "-o", "app", *compile_all(old, sources("hot.c")), cwd=old)
    record(old)
    write(new, {"linkorder.yaml": CONFIG})
    shutil.copy(old / "app.profile", new)
    link_ordered(new, "lld", *compile_all(new, sources("src/deep/hot.c")))
    assert_placed(new / "app", ["main", "hot", "helper"])
    cold_helper, hot_helper = addresses_of(new / "app", "helper")
    assert hot_helper < addresses_of(new / "app", "cold")[0] and hot_helper < cold_helper


def small_c(*names):
    return c_main("init", *names) + c_functions("init", *names)


def standard_cpp(*names):
    functions = "".join(
        f'std::string {name}(std::vector<std::string> &v) {{ v.push_back("{name}"); '
        "std::sort(v.begin(), v.end()); return v[0] + std::to_string(v.size()); }\n"
        for name in names
    )
    calls = " << ".join(f"{name}(v)" for name in names)
    headers = "".join(f"#include <{name}>\n" for name in ("algorithm", "iostream", "vector"))
    return f"{headers}{functions}int main() {{ std::vector<std::string> v; std::cout << {calls}; }}"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """Two unrelated programs in each language."""
    folder = tmp_path_factory.mktemp("programs")
    for language, source in (("c", small_c), ("cpp", standard_cpp)):
        sources = {
            f"packer_{language}.{language}": source("deflate", "emit", "flush"),
            f"game_{language}.{language}": source("draw", "tick", "score"),
        }
        compile_all(folder, sources, "-O0")
    return folder


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
@pytest.mark.parametrize("language", ["c", "cpp"])
@pytest.mark.parametrize("tool", ["record", "callgrind"])
def test_a_profile_of_another_program_isnt_applied(tmp_path, programs, tool, language, flags):
    packer, game = (programs / f"{name}_{language}.o" for name in ("packer", "game"))
    compiler = "gcc" if language == "c" else "g++"
    run(compiler, "-fuse-ld=lld", "-Wl,--build-id", *flags, "-o", "app", packer, cwd=tmp_path)
    if tool == "record":
        record(tmp_path)
    else:
        run(
            "valgrind",
            "--tool=callgrind",
            "--callgrind-out-file=app.profile",
            "./app",
            cwd=tmp_path,
        )
        write(tmp_path, {"linkorder.yaml": CONFIG.replace("startup", "exec-count")})
    words = ["order", "--algorithm", "exec-count", "--profile", "app.profile"]
    assert linkorder(*words, "app", cwd=tmp_path).stderr == ""
    assert "matches" not in link(tmp_path, "lld", *flags, packer, compiler=compiler).stderr

    said = link(tmp_path, "lld", *flags, game, compiler=compiler).stderr
    assert said.count("\n") == 1 and "seems to be of another program" in said
    run(compiler, "-fuse-ld=lld", *flags, "-o", "plain", game, cwd=tmp_path)
    assert layout(tmp_path / "app") == layout(tmp_path / "plain")
    assert "another program" in linkorder(*words, "app", cwd=tmp_path, status=1).stderr


def test_one_profile_of_a_process_orders_its_program_and_its_library(tmp_path):
    inner = [f"inner{number}" for number in range(8)]
    calls = " + ".join(f"{name}(x)" for name in inner)
    library = c_functions("idle", *inner) + f"int entry(int x) {{ return {calls}; }}"
    sources = {"main.c": c_main("own", "entry") + c_functions("own"), "lib.c": library}
    compile_all(tmp_path, sources, "-fPIC")
    run("gcc", "-shared", "-o", "libx.so", "lib.o", cwd=tmp_path)
    run("gcc", "-o", "app", "main.o", "./libx.so", cwd=tmp_path)
    run("valgrind", "--tool=callgrind", "--callgrind-out-file=out", "./app", cwd=tmp_path)
    linkorder("merge", "-o", "both.profile", "out", cwd=tmp_path)
    for target, expected in (("main.o", ["main", "own"]), ("lib.o", ["entry", *inner])):
        words = ["--algorithm", "exec-count", "--profile", "both.profile", target]
        result = linkorder("order", *words, cwd=tmp_path)
        assert (sorted(result.stdout.split()), result.stderr) == (expected, "")


def test_calls_into_shared_libraries_dont_make_a_call_graph_stale(tmp_path):
    objects = compile_all(tmp_path, {"main.c": c_main("f") + c_functions("f")})
    write(tmp_path, {"graph.txt": "main f 1\nmain printf 1\n"})
    result = linkorder("order", "--profile", "graph.txt", *objects, cwd=tmp_path)
    assert (sorted(result.stdout.split()), result.stderr) == (["f", "main"], "")
