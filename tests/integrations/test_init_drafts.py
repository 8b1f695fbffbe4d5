"""How `linkorder init` copies a project, and turns its tests into commands."""

import pytest

from linkorder.build import adapter
from linkorder.build.graph import Node
from linkorder.build.source_copy import MAX_COPIED_BYTES, copy_source
from linkorder.build.starter import draft_config
from linkorder.config import load_config
from support import linkorder, run, write

GRAPH = {
    "app": Node("executable", "app", ["outer"]),
    "outer": Node("shared", "outer", ["inner"]),
    "inner": Node("shared", "inner"),
    "other": Node("shared", "other"),
}


@pytest.fixture
def draft(tmp_path):
    """Takes (command, folder, environment) for each test, with B and S for the two folders."""

    def real(text):
        return text.replace("B/", f"{tmp_path}/a build/").replace("S/", f"{tmp_path}/a source/")

    def entries(*tests):
        found = [
            adapter.Test(tuple(map(real, words)), tmp_path / real(folder), env)
            for words, folder, env in tests
        ]
        outputs = {name: tmp_path / f"a build/lib/lib{name}.so" for name in GRAPH}
        outputs["app"] = tmp_path / "a build/app"
        inventory = adapter.Inventory(GRAPH, tmp_path / "a build", outputs, found)
        text = draft_config(inventory, {tmp_path / "a source": "{source}"}).text
        write(tmp_path, {"linkorder.yaml": text})
        return load_config(tmp_path / "linkorder.yaml").targets

    return entries


def test_a_library_gets_only_the_tests_that_load_it(draft):
    entries = draft(
        (["S/check", "--program=B/lib/../app --fast"], "S/", {}),
        (["S/load", "B/lib/libinner.so.1.2"], "S/", {}),
        (["S/lint", "B/app.log"], "S/", {}),
    )
    through_app = ("{source}/check", "--program={target:app} --fast")
    assert entries.keys() == {"app", "outer", "inner"}
    assert entries["outer"].train == (through_app,)
    assert entries["inner"].train == (through_app, ("{source}/load", "{target}"))


def test_tests_that_differ_keep_their_own_folders_and_variables(draft):
    entry = draft(
        (["B/app", "1"], "S/data", {"A": "1", "B": "on"}),
        (["B/app", "2"], "S/data", {"A": "1"}),
        (["B/app", "3"], "B/out", {"A": "1", "PATH": "/home/me/bin"}),
    )["app"]
    assert (entry.cwd, entry.env) == ("data", {"A": "1"})
    assert entry.train == (
        ("env", "B=on", "{target}", "1"),
        ("{target}", "2"),
        ("env", "-C", "{build}/out", "PATH=/usr/local/bin:/usr/bin:/bin", "{target}", "3"),
    )


def test_a_path_in_a_shell_line_stays_one_word(draft):
    script = """printf '<%s>' B/app "x B/app" 'y B/app'"""
    ((*words, placeholder),) = draft((["sh", "-c", script], "S/", {}))["app"].train
    assert placeholder == "{target}"
    assert run(*words, "a `b` $c").stdout == "<a `b` $c><x a `b` $c><y a `b` $c>"


def test_the_copy_reaches_all_that_the_project_does(tmp_path):
    files = {"common/a": "beside", "project/sub/b": "inside", "project/old/marker": ""}
    write(tmp_path, files | {"project/big": "x" * (MAX_COPIED_BYTES + 1)})
    source = tmp_path / "project"
    (source / "link").symlink_to("../common")
    copy = copy_source(source, source / "scratch", lambda folder: (folder / "marker").exists())
    texts = [(copy / name).read_text() for name in ("../common/a", "link/a", "sub/b")]
    assert texts == ["beside", "beside", "inside"]
    assert (copy / "old").is_symlink() and (copy / "big").is_symlink()
    (copy / "sub/b").write_text("changed")
    assert (source / "sub/b").read_text() == "inside"


def test_what_a_configure_step_writes_stays_out_of_the_sources(tmp_path):
    script = """
env = Environment()
check = Configure(env, config_h="config.h")
check.CheckHeader("stdio.h")
check.Finish()
open("options.cache", "w").write("new")
env.Program("app.c")
"""
    write(tmp_path, {"SConstruct": script, "options.cache": "old"})
    linkorder("init", tmp_path)
    names = {path.name for path in tmp_path.iterdir()}
    assert names == {"SConstruct", "options.cache", "linkorder.yaml"}
    assert (tmp_path / "options.cache").read_text() == "old"
    assert "has no entry" in linkorder("build", tmp_path, status=1).stderr
