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
    named_samples,
    order,
    read_text,
    write_branch_recording,
)

from link.linking import link
from linkorder.errors import InputError
from support import layout, linkorder, run, write

ROUNDS = 3_000_000


def record(folder, output, *options):
    run("perf", "record", "-F", 10_000, *options, "-o", output, "./app", ROUNDS, cwd=folder)
    return folder / output


def script(data, output, *options):
    output.write_text(run("perf", "script", "-i", data, *options).stdout)
    return output


@pytest.fixture(scope="module")
def flat(shapes):
    return record(shapes, "flat.data", "--no-buildid-cache")


@pytest.fixture(scope="module")
def chains(shapes):
    return record(shapes, "chains.data", "--no-buildid-cache", "-g")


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
        ["-F", "ip,sym,dso", "--no-demangle"],
        ["-F", "comm,pid,tid,ip,sym,symoff,dso"],
        ["-F", "comm,pid,event,period,ip,sym,symoff,dso"],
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


def relinked_after_recording(shapes, folder, build_id, *options):
    run("g++", f"-Wl,--build-id={build_id}", "-o", folder / "app", *OBJECTS, cwd=shapes)
    record(folder, "perf.data", *options)
    shutil.copy(folder / "app", folder / "ran")
    run("g++", f"-Wl,--build-id={build_id}", "-o", folder / "app", *OBJECTS[::-1], cwd=shapes)


def test_after_a_relink_perfs_cache_has_the_binary(shapes, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    relinked_after_recording(shapes, tmp_path, "sha1")
    assert not assert_busy(tmp_path, "perf.data") & IDLE


@pytest.mark.parametrize(
    ("build_id", "problem"),
    [("sha1", "no symbols for the build of app that ran"), ("none", "app had no build ID")],
)
def test_addresses_are_never_named_from_a_later_link(shapes, tmp_path, build_id, problem):
    relinked_after_recording(shapes, tmp_path, build_id, "--no-buildid-cache")
    said = linkorder("order", "--profile", "perf.data", "app", cwd=tmp_path, status=1).stderr
    assert problem in said and "linkorder merge --binary" in said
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


SAMPLES = """\
my app 12/13 [001] 5.000001:    250 cycles:u: 
\tffffffff81000cb2 do_fault+0x22 ([kernel.kallsyms])
\t            1213 ns::leaf(int, char const*) const+0x13 (/opt/my app (2)/app)
\t            1313 folded+0x3 (inlined)
\t            1313 middle+0x13 (/opt/my app (2)/app)
\t            9999 [unknown] ([unknown])
\t            1413 main+0x13 (/opt/my app (2)/app)

my app 12/13 [001] 5.000002:    250 cycles:u:      555500001313 middle+0x13 (/x/app (deleted))
my app 12/13 [001] 5.000003:    250 cycles:u:      555500001314 middle+0x14 (/x/app)
my app 12/13 [001] 5.000004:    250 cycles:u:      555500001020 puts@plt+0x0 (/x/app)
"""  # noqa: W291


def test_calls_dont_cross_frames_without_a_name(tmp_path):
    profile = read_text(tmp_path, SAMPLES)
    leaf = "ns::leaf(int, char const*) const"
    assert named_calls(profile) == {("middle", leaf): 1}
    assert named_samples(profile) == {"main": 1, "middle": 2, leaf: 1}
    assert {function.module for function in profile.functions} == {"app"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SAMPLES[:-10], "txt:11: the file is cut off"),
        (SAMPLES.replace("9999", "zzzz"), "txt:6: expected a sample"),
        (SAMPLES + "Warning: lost 3 chunks\n", "txt:12: expected a sample"),
        (SAMPLES + " a+0x1/b+0x0/P/-/-/0/ a+0x1/b\n", "txt:12: expected a sample"),
    ],
)
def test_a_malformed_sample_is_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_text(tmp_path, text)
