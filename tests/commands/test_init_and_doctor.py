import re

import pytest

from commands.small_project import YAML, link_app, make_project
from linkorder.build import adapter
from linkorder.build.graph import Node
from linkorder.build.starter import draft_config
from linkorder.config import load_config
from linkorder.doctor.project import check_project
from linkorder.link.history import read_history
from support import copy_example, linkorder, write

CMAKE = """
cmake_minimum_required(VERSION 3.24)
project(p C)
add_library(shapes SHARED shapes.c)
foreach(name app idle shapes_test)
  add_executable(${name} main.c)
  target_link_libraries(${name} shapes)
endforeach()
enable_testing()
add_test(NAME source COMMAND app "${CMAKE_SOURCE_DIR}/my data/in.txt")
add_test(NAME folder COMMAND app in.txt WORKING_DIRECTORY "${CMAKE_SOURCE_DIR}/my data")
add_test(NAME build COMMAND app CMakeCache.txt)
add_test(NAME unit COMMAND shapes_test CMakeCache.txt)
"""
MAIN = """#include <stdio.h>
int area(void);
int main(int argc, char **argv) { return area() + !fopen(argv[1], "r"); }
"""


def test_a_first_run_goes_from_init_to_an_ordered_build(tmp_path):
    project = tmp_path / "my projé"
    files = {"main.c": MAIN, "shapes.c": "int area(void) { return 0; }", "my data/in.txt": ""}
    write(project, {"CMakeLists.txt": CMAKE, **files})
    before = set(project.rglob("*"))
    result = linkorder("init", "--", "-GNinja", cwd=project)
    assert "no test runs them: idle\nlinkorder: next: linkorder build -- -GNinja" in result.stderr
    assert set(project.rglob("*")) == before | {project / "linkorder.yaml"}
    text = (project / "linkorder.yaml").read_text()
    assert str(tmp_path) not in text
    targets = load_config(project / "linkorder.yaml").targets
    assert {name: len(own.train) for name, own in targets.items()} == {
        "app": 3,
        "shapes": 4,
    }

    linkorder("build", "-j1", "--", "-GNinja", cwd=project)
    ordered = {record.target: record.outcome.ordered for record in read_history(project / "build")}
    assert ordered == {"app": True, "shapes": True, "shapes_test": False}
    assert "was left alone" in linkorder("init", project, status=1).stderr
    assert (project / "linkorder.yaml").read_text() == text


@pytest.mark.parametrize("example", ["meson", "scons"])
def test_init_finds_the_examples_targets(tmp_path, example):
    project = copy_example(example, tmp_path / example)
    expected = load_config(project / "linkorder.yaml").targets.keys()
    (project / "linkorder.yaml").unlink()
    linkorder("init", project)
    listed = re.findall(r"^  (?:# )?(\S+):$", (project / "linkorder.yaml").read_text(), re.M)
    assert set(listed) >= expected


def test_init_needs_a_project(tmp_path):
    assert "has none of" in linkorder("init", tmp_path, status=1).stderr


def test_init_writes_through_no_link(tmp_path):
    (tmp_path / "linkorder.yaml").symlink_to("elsewhere")
    assert "exists" in linkorder("init", tmp_path, status=1).stderr


def test_names_and_arguments_stay_text(tmp_path):
    awkward = ["null", "1.10", "a: b", "#x", "é\"'\\", "two\nlines", "*", "|", "<<", "$HOME"]
    targets = {name: Node("executable", name) for name in [*awkward, "eleventh"]}
    outputs = {name: tmp_path / f"build/{index}" for index, name in enumerate(targets)}
    tests = [adapter.Test((str(outputs[name]), *awkward, ""), tmp_path) for name in awkward]
    inventory = adapter.Inventory(targets, tmp_path / "build", outputs, tests)
    text = draft_config(inventory, {tmp_path: "{source}"}).text
    write(tmp_path, {"linkorder.yaml": text})
    loaded = load_config(tmp_path / "linkorder.yaml").targets
    command = ("{target}", *awkward, "")
    assert {name: own.train for name, own in loaded.items()} == dict.fromkeys(awkward, (command,))
    assert "Left out: 1 other target." in text


def test_doctor_passes_a_working_machine(tmp_path):
    result = linkorder("doctor", cwd=tmp_path, env={"CC": "clang", "CXX": "g++", "LDFLAGS": ""})
    for subject in ("GNU ld", "gold", "lld", "mold", "recorder", "C compiler: clang", "PGO"):
        assert any(line[:2] == "ok" and subject in line for line in result.stdout.splitlines())
    assert "next: linkorder init" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("env", "problem", "fix"),
    [
        ({"CC": "no-such-cc"}, "C compiler: no-such-cc was not found", "correct CC"),
        ({"CXX": "'", "PATH": ""}, "C++ compiler: No closing quotation", "install GCC or Clang"),
        ({"LDFLAGS": "-lmissing"}, "linker: ", "check LDFLAGS"),
        ({"CC": "gcc -fcf-protection=none -static -s"}, "recorder: ", "perf or callgrind"),
    ],
)
def test_doctor_names_a_broken_tool_and_its_fix(tmp_path, env, problem, fix):
    shown = linkorder("doctor", cwd=tmp_path, env={"CC": ""} | env, status=1).stdout
    assert f"problem {problem}" in shown and fix in shown


def complaints(folder):
    findings = [f for f in check_project(folder, None, folder / "build") if f.level != "ok"]
    assert all(finding.fix for finding in findings)
    return [f"{finding.level}: {finding.text}" for finding in findings]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("{algoritm: auto}", "did you mean 'algorithm'"),
        ("{profile: lost.profile}", "lost.profile is missing"),
        ("{algorithm: user, order: lost.order, train: sh}", "lost.order is missing"),
        ("{profile: pointer}", "git lfs pull"),
        ("{train: no-such-program x}", "problem: its command `no-such-program`"),
        ("{train: ./pointer}", "not executable"),
        ("", "note: it has no profile"),
    ],
)
def test_doctor_checks_the_configuration(tmp_path, entry, expected):
    files = {"linkorder.yaml": f"targets:\n  app: {entry}", "pointer": "version https://git-lfs"}
    write(tmp_path, files)
    [complaint] = complaints(tmp_path)
    assert expected in complaint


def test_doctor_checks_the_last_build(tmp_path):
    assert complaints(make_project(tmp_path)) == []
    write(tmp_path, {"linkorder.yaml": YAML + "  ap: {train: sh}", "profiles/app.profile": "a b 1"})
    link_app(tmp_path)
    unordered, unlinked = complaints(tmp_path)
    assert "problem: it is not ordered" in unordered and "nothing under" in unlinked
