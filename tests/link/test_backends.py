"""Every linker gives exactly the order asked for."""

import pytest
from linking import (
    LINKERS,
    assert_runs_as_plain,
    c_functions,
    c_main,
    compile_all,
    link,
    want_order,
)

from linkorder.profile.model import FunctionId
from support import assert_placed, layout, run

pytestmark = pytest.mark.parametrize("linker", LINKERS)

SOURCES = {
    "main.c": c_main("a1", "a2", "a3", "b1", "b2", "b3"),
    "a.c": c_functions("a1", "a2", "a3"),
    "b.c": c_functions("b1", "b2", "b3"),
}
ORDER = ["b3", "a1", "main", "b1", "a3"]


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_objects(tmp_path, linker, compiler):
    objects = compile_all(tmp_path, SOURCES, compiler=compiler)
    want_order(tmp_path, ORDER)
    result = link(tmp_path, linker, *objects, compiler=compiler)
    assert result.stderr.startswith("linkorder: app: startup, 5 functions placed, hot pages ")
    assert result.stderr.count("\n") == 1
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *objects, compiler=compiler)


@pytest.mark.parametrize("kind", ["rcs", "rcsT"])
@pytest.mark.parametrize("spelling", [["lib dir/libab.a"], ["-Llib dir", "-lab"]])
def test_archives(tmp_path, linker, kind, spelling):
    compile_all(tmp_path, SOURCES)
    (tmp_path / "lib dir").mkdir()
    run("ar", kind, "lib dir/libab.a", "a.o", "b.o", cwd=tmp_path)
    inputs = {path: path.read_bytes() for path in tmp_path.rglob("*.[ao]")}
    want_order(tmp_path, ORDER)
    link(tmp_path, linker, "main.o", *spelling)
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, "main.o", *spelling)
    assert inputs == {path: path.read_bytes() for path in inputs}


@pytest.mark.parametrize("archived", [False, True])
def test_only_the_hot_one_of_two_statics_moves(tmp_path, linker, archived):
    def with_helper(name):
        helper = c_functions("helper", prefix="static ")
        return f"{helper}int {name}(int x) {{ return helper(x) + 1; }}\n"

    sources = {"main.c": c_main("a", "b"), "a.c": with_helper("a"), "b.c": with_helper("b")}
    inputs = compile_all(tmp_path, sources)
    if archived:
        run("ar", "rcs", "libab.a", "a.o", "b.o", cwd=tmp_path)
        inputs = ["main.o", "libab.a"]
    want_order(tmp_path, ["main", FunctionId("helper", "b.c"), "b"])
    link(tmp_path, linker, *inputs)
    found = layout(tmp_path / "app")
    start = found.index("main")
    assert found[start : start + 3] == ["main", "helper", "b"]
    assert found[found.index("a") - 1] == "helper"
    assert_runs_as_plain(tmp_path, linker, *inputs)


def test_code_without_function_sections_moves_whole(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES, "-fno-function-sections")
    want_order(tmp_path, ["b3", "main", "a1"])
    result = link(tmp_path, linker, *objects)
    assert "2 objects moved whole" in result.stderr
    assert_placed(tmp_path / "app", ["b1", "b2", "b3", "main", "a1", "a2", "a3"])


@pytest.mark.parametrize("flag", ["-Wl,--gc-sections", "-Wl,--fatal-warnings", "-static"])
def test_link_flags(tmp_path, linker, flag):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, [*ORDER, "gone"])
    link(tmp_path, linker, *objects, flag)
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, linker, *objects, flag)
