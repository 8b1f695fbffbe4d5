import json
import os
import pty
import re
import shutil
import subprocess

import pytest

from commands.small_project import (
    HOT,
    MARKUP,
    TEMPLATE,
    YAML,
    compile_app,
    link_app,
    make_project,
    snapshot,
)
from linkorder import api
from linkorder.report.figures import too_small_to_gain
from linkorder.report.model import REASONS
from support import LINKORDER, addresses, doc, layout, linkorder, run, symbols, write


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Tests that share it leave it as it is."""
    return make_project(tmp_path_factory.mktemp("my projé"))


@pytest.fixture(scope="module")
def plain(project, tmp_path_factory):
    output = tmp_path_factory.mktemp("plain") / "app"
    run("gcc", "-fuse-ld=lld", "-o", output, project / "build/app.o")
    return output


def as_json(folder, *arguments):
    document = json.loads(linkorder("report", "--json", *arguments, cwd=folder).stdout)
    assert document["version"] == 1
    [target] = document["targets"]
    return target


def pages(binary, names):
    found = {one.name: one for one in symbols(binary)}
    ends = [(one.address, one.address + max(one.size, 1) - 1) for one in map(found.get, names)]
    return len({page for start, end in ends for page in range(start >> 12, (end >> 12) + 1)})


def test_figures_agree_with_nm_and_the_build_is_left_alone(project, plain):
    before = snapshot(project)
    report = as_json(project)
    assert snapshot(project) == before
    linked = addresses(project / "build/app")
    assert all(row["address"] == linked[row["symbol"]] for row in report["functions"])
    hot = [row["symbol"] for row in report["functions"] if row["executions"]]
    assert set(HOT) < set(hot)
    for key, binary in (("before", plain), ("after", project / "build/app")):
        figures = report[key]
        assert figures["hot_pages"] == pages(binary, hot) == figures["startup_curve"][-1][1]
        assert figures["hot_pages"] == sum(map(bool, figures["page_heat"]))
        calls = sum(count for _, count in figures["call_distances"])
        assert calls == figures["statistics"]["total_calls"] >= len(HOT)
    assert (
        report["before"]["predicted_misses"] >= len(HOT) > 5 > report["after"]["predicted_misses"]
    )


def test_every_key_of_the_json_is_documented(project):
    report = as_json(project)
    documented = set(re.findall(r"`(\w+)`", doc("commands.md")))
    parts = [report[key] for key in ("profile", "after")] + [report["after"]["statistics"]]
    for part in [report, *parts, report["functions"][0], report["clusters"][0], REASONS]:
        assert set(part) <= documented


def test_every_function_has_its_reason(tmp_path):
    make_project(tmp_path, "-s")
    compile_app(tmp_path, ("renamed", *HOT[1:]))
    link_app(tmp_path, "-s")
    [report] = api.report(tmp_path / "build")
    statuses = {row.name: row.status for row in report.functions}
    expected = {
        "hot1": "placed",
        TEMPLATE: "placed",
        "pinned": "fixed",
        "passenger": "carried",
        "cold3": "cold",
        "renamed": "cold",
        "hot0": "gone",
    }
    assert {name: statuses[name] for name in expected} == expected
    assert not report.profile.warnings


def test_summary(project):
    result = linkorder("report", cwd=project)
    assert result.stdout.startswith("app: startup, linked by lld\n")
    assert re.search(r"hot pages +2\d +[1-4] +-\d\d%\n", result.stdout)
    assert "too small to gain time" in result.stdout
    assert "linkorder compare app" in result.stderr
    assert "\x1b" not in result.stdout + result.stderr


def test_only_small_programs_are_called_small():
    assert "too small to gain time" in too_small_to_gain(128)
    assert "too small to gain much time" in too_small_to_gain(129)
    assert not too_small_to_gain(1537)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_a_terminal_gets_progress_and_colour(project, no_color):
    ours, theirs = pty.openpty()
    env = os.environ | {"TERM": "xterm", "NO_COLOR": no_color}
    command = [LINKORDER, "report"]
    with subprocess.Popen(command, cwd=project, env=env, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with pytest.raises(OSError, match="Input/output"):
            while chunk := os.read(ours, 4096):
                shown += chunk
    os.close(ours)
    assert b"\x1b[Klinkorder: app: reading the profile ...\r\x1b[K" in shown
    assert bool(re.search(rb"\x1b\[[\d;]+m", shown)) != bool(no_color)


def test_an_order_is_predicted_as_the_linker_then_makes_it(project, plain, tmp_path):
    order = ["hot7", "main", "hot2", *HOT[8:]]
    write(tmp_path, {"list": "\ufeff" + "\r\n".join(order)})
    arguments = ["--binary", plain, "--profile", project / "profiles/app.profile"]
    alone = as_json(tmp_path, *arguments)
    report = as_json(tmp_path, *arguments, "--order", "list")
    assert alone["before"] is None and alone["after"] == report["before"]
    placed = [row["symbol"] for row in report["functions"] if row["status"] == "placed"]
    assert placed == order
    assert "hot3" in [row["symbol"] for row in report["functions"] if row["status"] == "skipped"]

    write(tmp_path, {"list": "\n".join(order)})
    option = "-Wl,--symbol-ordering-file=list"
    run("gcc", "-fuse-ld=lld", option, project / "build/app.o", cwd=tmp_path)
    assert layout(tmp_path / "a.out", order) == order
    hot = [row["symbol"] for row in report["functions"] if row["executions"]]
    assert abs(report["after"]["hot_pages"] - pages(tmp_path / "a.out", hot)) <= 1
    assert report["after"]["hot_pages"] < report["before"]["hot_pages"] - 10


def test_the_check_passes_a_fresh_profile(project):
    assert "at least 100%" in linkorder("report", "--min-match", "100%", cwd=project).stderr


def test_the_check_fails_on_an_entry_that_was_not_linked(tmp_path):
    make_project(tmp_path)
    write(tmp_path, {"linkorder.yaml": YAML + "  renamed:\n"})
    [problem] = api.freshness_problems(api.report(tmp_path / "build"), 0)
    assert problem.startswith("renamed: not ordered")


def test_the_check_fails_on_a_stale_profile(tmp_path):
    make_project(tmp_path)
    # 18 of the program's own 24 functions stay.
    compile_app(tmp_path, tuple([f"new{n}" for n in range(6)] + HOT[6:]))
    link_app(tmp_path)
    result = linkorder("report", "--min-match", "76", cwd=tmp_path, status=1)
    assert "app.profile is stale: 75% of it matches" in result.stderr
    assert not api.freshness_problems(api.report(tmp_path / "build"), 75)


def test_the_check_fails_on_a_foreign_profile(tmp_path):
    make_project(tmp_path)
    write(tmp_path, {"profiles/app.profile": "".join(f"f{n} g{n} 5\n" for n in range(30))})
    assert "another program" in api.freshness_problems(api.report(tmp_path / "build"), 0)[0]
    link_app(tmp_path)
    result = linkorder("report", "--min-match", "0", cwd=tmp_path, status=1)
    assert "app: not ordered" in result.stderr


def test_a_build_that_is_out_of_date_says_so(tmp_path):
    make_project(tmp_path, yaml=YAML.replace("startup", "random"))
    write(tmp_path, {"linkorder.yaml": YAML})
    [report] = api.report(tmp_path / "build")
    assert "build again" in report.profile.warnings[0]
    assert {row.status for row in report.functions if row.name in HOT} == {"ran"}


def test_a_cleaned_build_says_so(tmp_path):
    make_project(tmp_path)
    (tmp_path / "build/app.o").unlink()
    [report] = api.report(tmp_path / "build")
    assert "can't be repeated" in report.problem and "app.o" in report.problem


def test_a_build_that_orders_nothing_says_so(tmp_path):
    make_project(tmp_path)
    write(tmp_path, {"linkorder.yaml": YAML.replace("startup", "none")})
    with pytest.raises(api.LinkOrderError, match="algorithm: none"):
        api.report(tmp_path / "build")


def test_names_stay_mangled_without_the_demangler(project, plain, monkeypatch, capsys):
    monkeypatch.setenv("PATH", "")
    assert not shutil.which("c++filt")
    report = api.report_binary(plain, project / "profiles/app.profile")
    assert {"_ZN4shop5priceIilEEiT_T0_", MARKUP} < {row.name for row in report.functions}
    assert "names stay mangled" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("ap", 2, "did you mean 'app'"),
        ("-B nowhere", 1, "linked nothing under nowhere"),
        ("--min-match 0.9", 2, "from 1 to 100"),
        ("--min-match nan", 2, "from 1 to 100"),
        ("--binary build/app", 2, "go together"),
        ("--order x --profile y", 2, "go together"),
        ("app --binary build/app --profile x", 2, "either"),
        ("--binary linkorder.yaml --profile profiles/app.profile", 1, "ELF"),
        ("-o build/app", 2, "isn't a page"),
    ],
)
def test_wrong_use(project, arguments, status, message):
    assert message in linkorder("report", *arguments.split(), cwd=project, status=status).stderr
