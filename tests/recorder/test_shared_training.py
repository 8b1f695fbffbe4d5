"""Targets that share a command are recorded in one run of it."""

import json
import random
from pathlib import Path

import pytest
from recorder_support import names

from linkorder import api
from linkorder.link.history import LastLink
from linkorder.profile.store import load_profile
from linkorder.recorder.sharing import merge_commands, merge_workloads, sharing_groups
from linkorder.recorder.workload import Workload
from support import LINKORDER, run, write, write_script

LIBRARY = "void {0}_x(void) {{}} void {0}_y(void) {{}} void {0}_z(void) {{}}"
HOST = """
void a_x(void), a_y(void), a_z(void), b_x(void), b_y(void), b_z(void);
int main(int count, char **words) {
  if (*words[1] == 'x') a_x(), b_x();
  if (*words[1] == 'y') a_y(), b_y();
  if (*words[1] == 'z') a_z(), b_z();
  return count > 2;
}"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has the libraries `a` and `b`, and a script `test` that runs a program which uses both."""
    folder = tmp_path_factory.mktemp("shared")
    write(folder, {"a.c": LIBRARY.format("a"), "b.c": LIBRARY.format("b"), "host.c": HOST})
    for name in "ab":
        output = str(folder / f"lib{name}.so")
        run("gcc", "-shared", "-fPIC", f"{name}.c", "-o", output, cwd=folder)
        config, state = str(folder / "linkorder.yaml"), str(folder / ".linkorder")
        LastLink(name, config, output, [], str(folder), output, state).save()
    run("gcc", "host.c", "./liba.so", "./libb.so", "-o", "host", cwd=folder)
    write_script(folder / "test", 'echo "$1" >> log; exec ./host "$@"')
    return folder


@pytest.fixture
def configure(folder):
    def configure(**targets):
        (folder / "linkorder.yaml").write_text(json.dumps({"targets": targets}))
        for path in [folder / "log", *folder.glob("profiles/*")]:
            path.unlink(missing_ok=True)

    return configure


def ran(folder):
    return "".join((folder / "log").read_text().split())


def recorded(folder, target):
    found = names(load_profile(folder / f"profiles/{target}.profile"))
    return "".join(sorted(name[2:] for name in found if name.startswith(f"{target}_")))


def test_a_command_runs_once_and_counts_only_for_the_targets_that_list_it(folder, configure):
    configure(a={"train": ["./test y", "./test z"]}, b={"train": ["./test x", "./test y"]})
    api.train(folder)
    assert (ran(folder), recorded(folder, "a"), recorded(folder, "b")) == ("xyz", "yz", "xy")


def test_another_environment_makes_another_command(folder, configure):
    configure(a={"train": "./test x"}, b={"train": "./test x", "env": {"MODE": "b"}})
    api.train(folder)
    assert (ran(folder), recorded(folder, "a"), recorded(folder, "b")) == ("xx", "x", "x")


def test_more_targets_than_the_soft_limit_on_open_files_allows(folder, configure):
    configure(a={"train": "./test x"}, b={"train": "./test x"})
    run("prlimit", "--nofile=12:", LINKORDER, "train", cwd=folder)
    assert (ran(folder), recorded(folder, "a"), recorded(folder, "b")) == ("x", "x", "x")


def test_a_server_is_shared_too(folder, configure):
    server = "sh -c './test x; touch up; exec sleep 99'"
    both = {"server": server, "ready": "rm up", "train": "./test y"}
    configure(a=both, b=both)
    api.train(folder)
    assert (ran(folder), recorded(folder, "a"), recorded(folder, "b")) == ("xy", "xy", "xy")
    for result in api.coverage(folder):
        assert [one.command[:8] for one in result.contributions] == ["sh -c ./", "./test y"]
        assert result.contributions[1].functions == 1


def test_a_failure_stops_only_the_targets_that_do_not_allow_it(folder, configure):
    configure(
        a={"train": ["./test x fail", "./test y"]},
        b={"train": ["./test x fail", "./test z"], "allow_failure": True},
    )
    with pytest.raises(api.LinkOrderError, match=r"^a: training failed: `./test x fail` [^\n]*$"):
        api.train(folder)
    assert (ran(folder), recorded(folder, "b")) == ("xz", "xz")
    assert not (folder / "profiles/a.profile").exists()


def test_a_shared_failure_is_told_once(folder, configure):
    configure(a={"train": "./test x fail"}, b={"train": "./test x fail"})
    with pytest.raises(api.LinkOrderError, match=r"^a, b: training failed: [^\n]*$"):
        api.train(folder)


@pytest.mark.parametrize("seed", range(3))
def test_merged_commands_keep_every_order_and_repeat_only_on_a_conflict(seed):
    generator = random.Random(seed)
    suite = [(letter,) for letter in "abcdefgh"]
    for _ in range(100):
        sizes = {f"t{n}": generator.randint(1, 6) for n in range(generator.randint(1, 5))}
        agreeing = {name: sorted(generator.sample(suite, size)) for name, size in sizes.items()}
        arbitrary = {name: generator.choices(suite, k=size) for name, size in sizes.items()}
        for lists in (agreeing, arbitrary):
            merged = list(merge_commands(lists))
            for name, own in lists.items():
                assert [words for words, targets in merged if name in targets] == own
        distinct = {words for own in agreeing.values() for words in own}
        assert sorted(words for words, _ in merge_commands(agreeing)) == sorted(distinct)


def test_groups_are_joined_through_a_third_target():
    def workload(letters, may_fail=""):
        commands = [(letter,) for letter in letters]
        return Workload(Path(), commands, (), (), 1, may_fail={(one,) for one in may_fail})

    own = {"p": workload("ab", "ab"), "q": workload("z"), "r": workload("c"), "s": workload("bc")}
    assert sharing_groups(own) == [["p", "s", "r"], ["q"]]
    merged = merge_workloads({name: own[name] for name in "psr"})
    assert (merged.commands, merged.may_fail) == ([("a",), ("b",), ("c",)], {("a",)})
