"""`perf.data`, and the text that the real `perf script` prints for it."""

import shutil

import pytest
from profiled import (
    AREA,
    BUSY,
    DIVIDE,
    HELPER,
    IDLE,
    OBJECTS,
    addresses_of,
    call_graph,
    named_calls,
    order,
    read_text,
    write_branch_recording,
)

from link.linking import link
from linkorder.errors import InputError
from linkorder.profile.read import read_profiles
from support import layout, linkorder, run, write

ROUNDS = 3_000_000


def record(folder, output, *options):
    # perf's cache would hard-link the C library, which links in other tests take for a change.
    options = ("--no-buildid-cache", "-F", 10_000, *options)
    run("perf", "record", *options, "-o", output, "./app", ROUNDS, cwd=folder)
    return folder / output


def script(data, output, *options):
    output.write_text(run("perf", "script", "-i", data, *options).stdout)
    return output


@pytest.fixture(scope="module")
def flat(shapes):
    return record(shapes, "flat.data")


@pytest.fixture(scope="module")
def chains(shapes):
    return record(shapes, "chains.data", "-g")


def assert_busy(folder, profile, *inputs):
    words = ["--algorithm", "exec-count", "--profile", profile, *(inputs or ["app"])]
    result = linkorder("order", *words, cwd=folder)
    listed = set(result.stdout.split())
    assert listed >= BUSY and result.stderr == ""
    return listed


def test_plain_samples(shapes, flat):
    assert not assert_busy(shapes, flat) & IDLE
    assert_busy(shapes, flat, *OBJECTS)


@pytest.mark.parametrize(
    "options",
    [
        [],
        ["--header", "--show-mmap-events", "--show-task-events", "--ns"],
        ["--no-demangle"],
        ["-F", "comm,tid,period,ip,sym,symoff,dso"],
    ],
    ids=" ".join,
)
def test_script_with_these_fields(shapes, flat, chains, tmp_path, options):
    assert_busy(shapes, script(flat, tmp_path / "flat.txt", *options))
    graph = call_graph(shapes, "--profile", script(chains, tmp_path / "g.txt", *options), "app")
    assert {("main", DIVIDE), (DIVIDE, AREA), ("main", HELPER)} <= set(graph)
    assert (AREA, DIVIDE) not in graph


def test_script_without_modules_or_offsets_takes_every_overload(shapes, flat, tmp_path):
    text = script(flat, tmp_path / "flat.txt", "-F", "time,ip,sym")
    listed = set(order(shapes, "--algorithm", "exec-count", "--profile", text, "app"))
    assert listed >= BUSY and listed & IDLE == {"_ZN3geo5Shape4areaEd"}


def test_chains_give_calls_and_the_order_of_first_calls(shapes, chains):
    graph = call_graph(shapes, "--profile", chains, "app")
    assert graph["main", DIVIDE] >= graph[DIVIDE, AREA] > graph["main", HELPER]
    listed = order(shapes, "--algorithm", "startup", "--profile", chains, "app")
    first = ["main", HELPER, DIVIDE, AREA]
    assert [name for name in listed if name in first] == first


@pytest.mark.parametrize("as_text", [False, True])
def test_a_link_tells_overloads_and_statics_apart(shapes, chains, tmp_path, as_text):
    profile = script(chains, tmp_path / "perf.txt") if as_text else chains
    write(tmp_path, {"linkorder.yaml": f"targets:\n  app:\n    profile: {profile}\n"})
    for name in OBJECTS:
        shutil.copy(shapes / name, tmp_path)
    said = link(tmp_path, "bfd", "-Wl,--emit-relocs,--build-id", *OBJECTS, compiler="g++").stderr
    assert "warning" not in said
    names = layout(tmp_path / "app")
    hot = names[: max(map(names.index, BUSY)) + 1]
    assert set(hot) >= BUSY and not set(hot) & IDLE and hot.count(HELPER) == 1


def relinked_after_recording(shapes, folder, build_id):
    run("g++", f"-Wl,--build-id={build_id}", "-o", folder / "app", *OBJECTS, cwd=shapes)
    record(folder, "perf.data")
    shutil.copy(folder / "app", folder / "ran")
    run("g++", f"-Wl,--build-id={build_id}", "-o", folder / "app", *OBJECTS[::-1], cwd=shapes)


def test_after_a_relink_perfs_cache_has_the_binary(shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    relinked_after_recording(shapes, tmp_path, "sha1")
    run("perf", "buildid-cache", "--add", tmp_path / "ran")
    assert not assert_busy(tmp_path, "perf.data") & IDLE


@pytest.mark.parametrize(
    ("build_id", "problem"),
    [("sha1", "no symbols for the build of app that ran"), ("none", "app had no build ID")],
)
def test_addresses_are_never_named_from_a_later_link(shapes, tmp_path, build_id, problem):
    relinked_after_recording(shapes, tmp_path, build_id)
    said = linkorder("order", "--profile", "perf.data", "app", cwd=tmp_path, status=1).stderr
    assert problem in said and "linkorder merge --binary" in said
    assert "ran" in linkorder("merge", "-o", "p", "perf.data", cwd=tmp_path, status=None).stderr
    linkorder("merge", "--binary", "ran", "-o", "app.profile", "perf.data", cwd=tmp_path)
    assert not assert_busy(tmp_path, "app.profile") & IDLE


def test_a_cut_off_recording(flat, tmp_path):
    with pytest.raises(InputError, match="cut off"):
        read_text(tmp_path, flat.read_bytes()[:2000])


@pytest.fixture(scope="module")
def branches(shapes):
    main, divide, area = (addresses_of(shapes / "app", name)[0] for name in ("main", DIVIDE, AREA))
    oldest_first = [
        (main + 40, divide),
        *[(divide + 30, area), (area + 20, area + 10), (area + 30, divide + 35)] * 3,
        (divide + 50, main + 45),
    ]
    base = 0x5555_0000_0000
    write_branch_recording(shapes / "b.data", shapes / "app", base, [oldest_first[::-1]] * 2)
    return shapes / "b.data"


@pytest.mark.parametrize(
    "options",
    [
        None,
        ["-F", "+brstacksym"],
        ["-F", "brstacksym", "--no-demangle"],
        ["-F", "pid,ip,sym,brstacksym", "--no-demangle"],
        ["-F", "comm,pid,brstacksym", "--no-demangle"],
        ["-F", "+brstack", "--show-mmap-events"],
        ["-F", "pid,ip,brstack", "--show-mmap-events"],
    ],
    ids=str,
)
def test_branch_stacks(shapes, branches, tmp_path, options):
    profile = script(branches, tmp_path / "b.txt", *options) if options else branches
    graph = call_graph(shapes, "--profile", profile, "app")
    area = next(name for caller, name in graph if caller == DIVIDE and "area" in name)
    assert graph == {("main", DIVIDE): 2, (DIVIDE, area): 6}


def test_raw_branches_need_the_binary_and_its_place(shapes, branches, tmp_path):
    text = script(branches, tmp_path / "b.txt", "-F", "ip,brstack")
    said = linkorder("order", "--profile", text, "app", cwd=shapes, status=1).stderr
    assert "--show-mmap-events" in said
    said = linkorder("order", "--profile", text, *OBJECTS, cwd=shapes, status=1).stderr
    assert "linkorder merge --binary" in said

    script(branches, text, "-F", "ip,brstack", "--show-mmap-events")
    run("g++", "-o", tmp_path / "app", *OBJECTS[::-1], cwd=shapes)
    said = linkorder("merge", "--binary", "app", "-o", "p", text, cwd=tmp_path, status=1).stderr
    assert "its addresses don't fit app" in said


@pytest.mark.parametrize(
    "options",
    ["--per-thread", "--threads", "-z", "--no-buildid", "--buildid-mmap", "-e page-faults", "-o -"],
)
def test_each_recording_mode(shapes, tmp_path, options):
    data = tmp_path / "perf.data"
    output = f"| cat >{data}" if options == "-o -" else ""
    record = f"perf record -N -g -e cpu-clock -o {data} {options} -- ./app 300000 {output}"
    run("sh", "-c", record.replace("./app 300000", "sh -c 'exec ./app 300000 >&2'"), cwd=shapes)
    assert (DIVIDE, AREA) in named_calls(read_profiles([data], shapes / "app", binary_ran=True))
    # Without the binary, perf finds it by its build ID, or else at its path.
    assert (DIVIDE, AREA) in named_calls(read_profiles([data], binary_ran=True))
