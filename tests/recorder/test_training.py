"""Training commands, servers, and what is left afterwards."""

import json
import os
import re
import select
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from recorder_support import build, names

from linkorder.config import load_config
from linkorder.errors import LinkOrderError
from linkorder.link.history import LastLink
from linkorder.profile.store import load_profile
from linkorder.recorder.placeholders import needs_other_targets, workload_of
from linkorder.recorder.training import train
from linkorder.recorder.workload import Runner
from support import LINKORDER, layout, linkorder, run, write, write_script

APP = r"""
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void on_first(void) {}
void on_second(void) {}
void on_request(void) {}
void on_stop(int signal) { fclose(fopen("stopped", "w")); _exit(0); }
void serve(void) {
  signal(SIGTERM, on_stop);
  for (char request[9];; on_request()) {
    fclose(fopen("ready", "w"));
    FILE *pipe = fopen("requests", "r");
    while (fgets(request, sizeof request, pipe)) continue;
    fclose(pipe);
  }
}
int main(int count, char **words) {
  if (!strcmp(words[1], "first")) on_first();
  if (!strcmp(words[1], "second")) on_second();
  if (!strcmp(words[1], "detach") && !daemon(1, 0)) serve();
  if (!strcmp(words[1], "serve")) serve();
  if (!strcmp(words[1], "fail")) return puts("bad input"), 3;
  if (!strcmp(words[1], "crash")) abort();
  return getchar() != EOF;
}"""


@pytest.fixture
def project(tmp_path):
    """Takes the settings of the target `app`, and gives its last link and those settings."""
    folder = tmp_path / "my projé"
    (folder / "build/bin").mkdir(parents=True)
    app = str(build(folder / "build/bin", APP, "gcc -O0"))
    os.mkfifo(folder / "requests")
    config = folder / "linkorder.yaml"
    link = LastLink("app", str(config), app, [], str(folder), app, f"{folder}/build/.linkorder")
    link.save()

    def configure(**settings):
        config.write_text(json.dumps({"targets": {"app": settings}}))
        return link, load_config(config).settings_for("app")

    configure.folder = folder
    return configure


def processes_in(folder):
    """The running processes whose working folder is `folder`."""
    return [path for path in Path("/proc").glob("[0-9]*/cwd") if _link(path) == str(folder)]


def _link(path):
    try:
        return os.readlink(path)
    except OSError:
        return None


def test_each_command_is_a_run(project):
    path = train(*project(train=["{target} first", "{target} second"]))
    profile = load_profile(path)
    assert path == project.folder / "profiles/app.profile"
    runs = [{profile.functions[index].name for index in run} for run in profile.runs]
    assert [run & {"on_first", "on_second"} for run in runs] == [{"on_first"}, {"on_second"}]


def test_placeholders_stay_in_their_arguments(project):
    script = "import os, sys; open('seen', 'w').write(repr([os.environ['X'], *sys.argv[1:]]))"
    words = ["<{target}>", "{target_dir}", "{build}", "{target:host}", "{x} {} $HOME"]
    link, settings = project(train=[["{python}", "-c", script, *words]])
    hosts = [
        replace(link, target="host", output=f"{project.folder}/{f}/{{build}}")
        for f in ("x", "build/bin")
    ]
    Runner(workload_of(link, settings, hosts), {"X": "set"}).run()
    build = f"{project.folder}/build"
    expected = ["set", f"<{link.output}>", f"{build}/bin", build, hosts[1].output, "{x} {} $HOME"]
    assert (project.folder / "seen").read_text() == repr(expected)
    assert not settings.profile[0].exists()
    with pytest.raises(LinkOrderError, match="did you mean 'hosts'"):
        workload_of(link, settings, [replace(link, target="hosts")])


def test_commands_get_their_environment_and_folder(project, monkeypatch):
    monkeypatch.setenv("INHERITED", "a b")
    write_script(project.folder / "tools/true", 'echo "$PWD|$NOTE" >> seen; exec "$@"')
    env = {"PATH": "{source}/tools:{env:PATH}", "NOTE": "{env:INHERITED}{env:UNSET} $HOME"}
    server = {"server": "sleep 99", "ready": "true"}
    path = train(*project(train="true {target} first", env=env, cwd="{build}/bin", **server))
    assert "on_first" in names(load_profile(path))
    folder = project.folder / "build/bin"
    assert (folder / "seen").read_text() == f"{folder}|a b $HOME\n" * 2


def test_allowed_failures_are_recorded_and_told(project, capsys):
    commands = ["{target} fail", "{target} crash", "{target} second"]
    profile = load_profile(train(*project(train=commands, allow_failure=True)))
    assert "on_second" in names(profile)
    warnings = capsys.readouterr().err
    assert "status 3, which `allow_failure` permits" in warnings and "signal 6" in warnings


def test_an_unrecorded_run_tells_of_an_allowed_failure_once(project, capsys):
    workload = workload_of(*project(train="{target} fail", allow_failure=True), [])
    for _ in range(2):
        Runner(workload, {}).run()
    assert capsys.readouterr().err.count("`allow_failure` permits") == 1


def test_needs_other_targets(project):
    assert not needs_other_targets(project(train="{python} {target} {target_dir} {builds}")[1])
    assert needs_other_targets(project(train="ctest --test-dir={build}")[1])
    assert needs_other_targets(project(train="true", cwd="{build}/tests")[1])
    assert needs_other_targets(project(train="true", env={"HOST": "{target:host}"})[1])
    assert needs_other_targets(project(train="true", server="{target:host} {target}")[1])


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"train": ["{target} first", "{target} fail"]}, "failed with status 3\n  bad input"),
        ({"train": "{target} crash"}, "killed by signal 6"),
        ({"train": "echo skipped"}, "never ran.*\n  skipped"),
        ({"train": "./missing"}, "can't run ./missing"),
        ({"train": "./missing", "allow_failure": True}, "can't run ./missing"),
        ({"train": "{target} first", "cwd": "absent"}, "folder .*/absent doesn't exist"),
        (
            {"train": "sh -c 'echo stuck; sleep 99 & setsid sleep 99'", "timeout": 1},
            "out.*\n  stuck",
        ),
        ({"train": "true", "server": "{target} fail", "ready": "false"}, "(?s)ready.*bad input"),
        ({"train": "true", "server": "sleep 99", "ready": "false", "timeout": 0.2}, "within 0.2"),
        ({"train": "cat requests", "server": "sh -c 'exec > requests; kill -ABRT $$'"}, "signal 6"),
    ],
)
def test_a_failure_keeps_the_old_profile_and_leaves_nothing_else(
    project, temporary_folder, settings, message
):
    path = train(*project(train="{target} first"))
    before = path.read_bytes()
    with pytest.raises(LinkOrderError, match=message):
        train(*project(**settings))
    assert path.read_bytes() == before
    assert not list(temporary_folder.iterdir())
    assert processes_in(project.folder) == []


@pytest.mark.parametrize(
    "server", ["{target} serve", "{target} detach", ["sh", "-c", '"$0" serve; :', "{target}"]]
)
def test_server_is_recorded_and_stopped_cleanly(project, server):
    client = "sh -c 'rm ready; echo hello > requests; until test -e ready; do sleep .02; done'"
    path = train(*project(server=server, ready="test -e ready", train=client))
    assert {"on_request", "on_stop"} <= names(load_profile(path))
    assert (project.folder / "stopped").exists()
    assert processes_in(project.folder) == []


def test_sigterm_leaves_no_file_or_process(project, temporary_folder):
    link, _ = project(train="sh -c 'exec > requests; echo started; sleep 200'")
    folder = Path(link.output).parent
    build(folder, APP, "gcc -static")  # It is recorded through a copy.
    before = set(folder.iterdir())
    with (
        subprocess.Popen([LINKORDER, "train"], cwd=project.folder) as process,
        open(project.folder / "requests") as pipe,
    ):
        assert pipe.readline() == "started\n"
        assert set(folder.iterdir()) > before and list(temporary_folder.iterdir())
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert set(folder.iterdir()) == before and not list(temporary_folder.iterdir())
    assert processes_in(project.folder) == []


@pytest.mark.usefixtures("temporary_folder")
def test_killing_linkorder_ends_the_workload(project):
    project(train="sh -c 'exec > requests; echo started; sleep 200'")
    with (
        subprocess.Popen([LINKORDER, "train"], cwd=project.folder) as process,
        open(project.folder / "requests") as pipe,
    ):
        assert pipe.readline() == "started\n"
        process.kill()
        assert select.select([pipe], [], [], 60)[0], "the workload still holds the pipe open"
        assert pipe.read() == ""


def test_only_our_own_or_an_empty_file_is_replaced(project):
    link, settings = project(train="{target} first", profile="perf.txt")
    write(project.folder, {"perf.txt": "main on_first 7\n"})
    with pytest.raises(LinkOrderError, match="left alone"):
        train(link, settings)
    assert settings.profile[0].read_text() == "main on_first 7\n"
    settings.profile[0].write_text("")
    assert "on_first" in names(load_profile(train(link, settings)))


def test_a_cross_build_is_never_run(project):
    link, settings = project(train=[[sys.executable, "-c", "open('ran', 'w')"]])
    with pytest.raises(LinkOrderError, match="another machine"):
        train(replace(link, cross=True), settings)
    assert not (project.folder / "ran").exists()


def test_train_command(project, tmp_path):
    project(train="{target} second")
    linkorder("train", cwd=project.folder)
    assert "on_second" in names(load_profile(project.folder / "profiles/app.profile"))


def test_train_command_names_a_mistake(project, tmp_path):
    project(train="{target} second")
    assert "did you mean 'app'" in linkorder("train", "apq", "-B", tmp_path, status=2).stderr
    assert "linked nothing" in linkorder("train", "-B", tmp_path / "none", status=1).stderr
    project(algorithm="cdsort")
    assert "no `train` commands" in linkorder("train", "app", "-B", tmp_path, status=1).stderr


@pytest.mark.parametrize("linker", ["bfd", "lld"])
def test_a_link_that_strips_is_trained_all_the_same(project, linker):
    project(train="{target} first", algorithm="startup", on_error="fail")
    run("gcc", "-ffunction-sections", "-c", "build/bin/app.c", cwd=project.folder)
    link = ("gcc", f"-fuse-ld={linker}", "-s", "app.o", "-o", "app")
    linkorder("link", "--", *link, cwd=project.folder)
    assert "on_first" in names(load_profile(project.folder / "profiles/app.profile"))


def test_commands_that_recorded_nothing_are_named(project, capsys):
    train(*project(train=["true", "{target} first", "unshare --user {target} second"]))
    said = capsys.readouterr().err
    assert "linkorder: app: `true` recorded nothing" in said
    assert re.search("warning: app: `unshare .* second` recorded nothing", said)
    assert " first`" not in said


def test_a_run_out_of_reach_is_named_beside_recorded_ones(project, capsys):
    source = (
        "#include <unistd.h>\nint main(int n, char **words) { execve(words[1], words + 1, 0); }"
    )
    launcher = build(project.folder, source, "gcc -static", name="launcher")
    whole = ["sh", "-c", '"$0" first & "$0" second; wait; "$0" first', "{target}"]
    partial = ["sh", "-c", '"$0" first; "$1" "$0" second', "{target}", str(launcher)]
    train(*project(train=[whole, partial]))
    [line] = capsys.readouterr().err.splitlines()
    assert "launcher'` also opened it without being recorded" in line


def test_a_servers_clients_need_not_run_it(project, capsys):
    train(*project(server="{target} serve", ready="test -e ready", train="true"))
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("linkage", ["-pie", "-static"])
def test_a_target_that_its_commands_rebuild_is_recorded_as_it_ends_up(project, linkage):
    link, settings = project(train=["make -s -C build/bin", "{target} second"])
    folder = build(Path(link.output).parent, APP, f"gcc -O0 {linkage}").parent
    write(folder, {"Makefile": f"done:\n\tgcc -O1 -fno-inline {linkage} app.c -o app; touch done"})
    assert "serve" not in names(profile := load_profile(train(link, settings)))
    assert "main" in names(profile)


@pytest.mark.parametrize("command", ["{target}", "./app"])
def test_a_libtool_program_is_trained_by_its_link(tmp_path, command):
    makefile = """
app: app.o lib/libpart.la
\tlibtool --tag=CC --mode=link ./cc -o $@ $^
lib/libpart.la:
\tlibtool --tag=CC --mode=compile gcc -c lib/part.c -o lib/part.lo
\tlibtool --tag=CC --mode=link gcc -rpath /usr/lib -o $@ lib/part.lo
check: app
\t./app
"""
    settings = {"train": command, "algorithm": "startup", "on_error": "fail"}
    files = {
        "Makefile": makefile,
        "lib/part.c": "int part(void) { return 0; }",
        "app.c": "int part(); int inner() { return part(); } int main() { return inner(); }",
        "linkorder.yaml": json.dumps({"targets": {"app": settings}}),
    }
    write(tmp_path, files)
    write_script(tmp_path / "cc", 'exec linkorder link -- gcc "$@"')
    run("gcc", "-ffunction-sections", "-c", "app.c", cwd=tmp_path)
    run("make", "check", cwd=tmp_path)
    assert (tmp_path / "app").read_text().startswith("#!")
    assert layout(tmp_path / ".libs/app", {"main", "inner"}) == ["main", "inner"]
    linkorder("train", "-B", ".", cwd=tmp_path)
    assert "inner" in names(load_profile(tmp_path / "profiles/app.profile"))
