import os
import re
import signal
import subprocess
import time
from collections import Counter

import pytest
import yaml

from commands.small_project import YAML, link_app, make_project, snapshot
from linkorder import api
from support import LINKORDER, layout, linkorder, run, write


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("my projé"))


def compare(folder, *command, algorithms=("startup",)):
    return api.compare(folder / "build", "app", command=command, algorithms=algorithms, runs=3)


def test_it_recommends_a_line_and_leaves_the_build_alone(project):
    before = snapshot(project)
    result = linkorder("compare", "app", "--runs", "9", cwd=project)
    assert snapshot(project) == before
    for name in ("auto", "affinity", "startup", "cdsort", "hfsort+", "pettis-hansen", "random"):
        assert name in result.stdout
    assert re.search(
        r"\n  auto +[\d.]+ m?s +\S+% \(\S+%, \S+%\) +\d+ +\S.* [1-4] +[1-4]\n", result.stdout
    )
    assert "than without linkorder" in result.stdout
    line = yaml.safe_load(result.stdout.partition("Recommended:")[2])
    assert line["targets"]["app"]["algorithm"] not in ("none", "random")


def test_a_host_program_meets_each_link_of_a_library(tmp_path):
    functions = "".join(f"int {name}(void) {{ return 0; }}\n" for name in "abc")
    write(
        tmp_path,
        {
            "lib.c": functions,
            "host.c": "#include <stdio.h>\nint a(void), c(void);\n"
            'int main(void) { fputs((char *)c < (char *)a ? "c " : "a ", fopen("log", "a")); }',
            "lib.order": "c\nb\na\n",
            "linkorder.yaml": "targets:\n"
            "  libx.so: {algorithm: user, order: lib.order, train: ./host}",
        },
    )
    run("gcc", "-fPIC", "-ffunction-sections", "-c", "lib.c", cwd=tmp_path)
    linkorder("link", "--", "gcc", "-shared", "-o", "libx.so", "lib.o", cwd=tmp_path)
    run("gcc", "-fPIC", "-o", "host", "host.c", "-L.", "-lx", "-Wl,-rpath,$ORIGIN", cwd=tmp_path)
    (tmp_path / "build").mkdir()  # Not the default, as the links were made in place.
    assert linkorder("report", cwd=tmp_path).stdout.startswith("libx.so: user")
    comparison = api.compare(tmp_path, "libx.so", algorithms=["cdsort"], runs=4)
    assert [one.algorithms for one in comparison.candidates] == [["none"], ["user"]]
    assert "no profile" in comparison.skipped["cdsort"]
    log = (tmp_path / "log").read_text().split()
    assert [sorted(log[at : at + 2]) for at in range(0, len(log), 2)] == [["a", "c"]] * 5
    assert layout(tmp_path / "libx.so", "abc") == ["c", "b", "a"]


def test_a_failing_workload_is_shown(project, monkeypatch):
    monkeypatch.chdir(project)
    before = snapshot(project)
    with pytest.raises(api.LinkOrderError, match=r"(?s)algorithm: none.*status 3.*oh no"):
        compare(project, "sh", "-c", "echo oh no; exit 3")
    with pytest.raises(api.LinkOrderError, match="can't run no-such-program"):
        compare(project, "no-such-program")
    assert snapshot(project) == before


def test_a_workload_that_never_runs_the_target_is_refused(project, tmp_path):
    control = tmp_path / "control"
    control.write_text("x")
    os.utime(control, (0, 0))
    control.read_text()
    if control.stat().st_atime:
        with pytest.raises(api.LinkOrderError, match="never ran"):
            compare(project, "true")
    else:  # This file system can't tell, which mustn't stop a comparison.
        assert compare(project, "true").candidates


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.usefixtures("temporary_folder")
def test_the_output_comes_back_after_a_signal(project, tmp_path, number):
    before = snapshot(project)
    os.mkfifo(tmp_path / "started")
    workload = ["sh", "-c", 'echo > "$0"; sleep 60', tmp_path / "started"]
    command = [LINKORDER, "compare", "app", "--algorithm", "startup", "--", *workload]
    with subprocess.Popen(
        command,
        cwd=project,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        (tmp_path / "started").read_text()
        assert (project / "build/app").stat().st_mtime == 0
        with pytest.raises(api.LinkOrderError, match="another command"):
            compare(project)
        os.killpg(process.pid, number)
    for _ in range(600):
        if list(project.glob("build/.linkorder-compare-*")):
            time.sleep(0.1)
    assert snapshot(project) == before


def test_a_newer_output_is_kept(tmp_path):
    make_project(tmp_path)
    rebuild = '"$0" && echo newer > "$0.new" && mv "$0.new" "$0"'
    with pytest.raises(api.LinkOrderError, match="replaced meanwhile"):
        compare(tmp_path, "sh", "-c", rebuild, "{target}")
    assert (tmp_path / "build/app").read_text() == "newer\n"


def test_a_target_with_algorithm_none_is_compared_too(tmp_path):
    make_project(tmp_path)
    write(tmp_path, {"linkorder.yaml": YAML.replace("startup", "none")})
    plain, ordered = compare(tmp_path).candidates
    assert ordered.hot_pages < 5 < plain.hot_pages


def test_a_target_without_train_commands_needs_a_command(tmp_path):
    make_project(tmp_path, yaml="targets:\n  app:\n")
    assert "after `--`" in linkorder("compare", "app", cwd=tmp_path, status=2).stderr


def test_a_profile_that_no_algorithm_can_use_is_explained(tmp_path):
    write(tmp_path, {"profiles/app.profile": "main\nhot3\n"})
    make_project(tmp_path, yaml="targets:\n  app: {algorithm: cdsort}")
    with pytest.raises(api.LinkOrderError, match=r"(?s)nothing to compare.*no call edges"):
        compare(tmp_path, "{target}", algorithms=["hfsort"])


@pytest.mark.parametrize("command", [(), ("touch", "ran")])
def test_a_cross_built_target_is_never_run(tmp_path, monkeypatch, command):
    monkeypatch.chdir(make_project(tmp_path))
    link_app(tmp_path, options=["--cross"])
    with pytest.raises(api.LinkOrderError, match="another machine"):
        compare(tmp_path, *command)
    assert not (tmp_path / "ran").exists()


def test_the_baseline_has_the_plain_link_of_a_library_too(tmp_path):
    write(
        tmp_path,
        {
            "lib.c": "int a(void) { return 0; }\nint b(void) { return 1; }\n",
            "app.c": "#include <stdio.h>\nint a(void), b(void);\n"
            "int c(void) { return 0; }\nint d(void) { return 1; }\n"
            'int main(void) { fprintf(fopen("log", "a"), "%d%d ", b < a, d < c); }',
            "lib.order": "b\na\n",
            "app.order": "d\nc\n",
            "linkorder.yaml": "targets:\n  libx.so: {algorithm: user, order: lib.order}\n"
            "  app: {algorithm: user, order: app.order, train: ./app}",
        },
    )
    run("gcc", "-w", "-fPIC", "-ffunction-sections", "-c", "lib.c", "app.c", cwd=tmp_path)
    linkorder("link", "--", "gcc", "-shared", "-o", "libx.so", "lib.o", cwd=tmp_path)
    app = ["gcc", "-o", "app", "app.o", "-L.", "-lx", "-Wl,-rpath,$ORIGIN"]
    linkorder("link", "--", *app, cwd=tmp_path)
    result = linkorder("compare", "app", "--algorithm=user", "--runs=3", cwd=tmp_path)
    assert re.search(r"\n  without linkorder +[\d.]+ m?s", result.stdout)
    # Each run notes whether the library is ordered, and whether the program is.
    assert Counter((tmp_path / "log").read_text().split()) == {"00": 4, "10": 4, "11": 4}
    assert layout(tmp_path / "libx.so", "ab") == ["b", "a"]


def test_a_cold_start_reads_the_binary_from_disk(project):
    """`cat` reads all of it, so the bytes that it has to read are known."""
    options = {"command": ["cat", "{target}"], "algorithms": ["startup"], "runs": 3}
    size = (project / "build/app").stat().st_size
    warm = api.compare(project / "build", "app", **options)
    assert [one.median.read_bytes for one in warm.candidates] == [0, 0]
    if run("stat", "-f", "-c", "%T", project).stdout.strip() == "tmpfs":
        with pytest.raises(api.LinkOrderError, match="kept in memory"):
            api.compare(project / "build", "app", cold=True, **options)
        return
    for candidate in api.compare(project / "build", "app", cold=True, **options).candidates:
        assert candidate.median.read_bytes == pytest.approx(size, rel=0.1)
    result = linkorder("compare", "app", "--cold", "--algorithm=startup", "--runs=3", cwd=project)
    assert re.search(r"(?s)3 cold starts each.* read .*too few runs\) +[\d.]+ KiB", result.stdout)


@pytest.mark.parametrize("option", ["--runs=2", "--seconds=0", "--seconds=nan"])
def test_a_length_that_cant_be_measured_is_refused(project, option):
    assert "a comparison" in linkorder("compare", "app", option, cwd=project, status=2).stderr
