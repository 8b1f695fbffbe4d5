import random
import tracemalloc
from array import array
from itertools import pairwise

import pytest
from profiled import named_calls, named_samples

from linkorder.profile import merge
from linkorder.profile.merge import MAX_RUNS, merge_profiles
from linkorder.profile.model import Call, FunctionId, Profile, Windows
from linkorder.profile.store import load_profile
from support import linkorder, write


def recording(names, bursts, burst_length=4):
    """Window i of burst b holds the sites b + i and b + i + 1."""
    windows = Windows(array("I", range(len(names))), array("I", [8] * len(names)))
    for burst in range(bursts):
        for index in range(burst_length):
            windows.members.extend((burst + index + step) % len(names) for step in (0, 1))
            windows.starts.append(len(windows.members))
            windows.weights.append(1)
            windows.continues.append(index > 0)
    functions = list(map(FunctionId, names))
    run = list(range(len(names)))
    return Profile(functions, [3] * len(names), [Call(0, 1, 10)], [run], windows)


def named_windows(profile):
    windows = profile.windows
    names = [profile.functions[function].name for function in windows.site_functions]
    members = [names[site] for site in windows.members]
    return ["".join(members[start:end]) for start, end in pairwise(windows.starts)]


def test_small_profiles_add_up_whole():
    merged = merge_profiles([(recording("abc", 1, 2), 1), (recording("cbd", 1, 3), 2.5)])
    assert named_samples(merged) == {"a": 3, "b": 11, "c": 11, "d": 8}
    assert named_calls(merged) == {("a", "b"): 10, ("c", "b"): 25}
    assert merged.runs == [[2, 1, 3], [0, 1, 2]]
    assert named_windows(merged) == ["ab", "bc", "cb", "bd", "dc"]
    assert list(merged.windows.weights) == [1, 1, 2.5, 2.5, 2.5]
    assert list(merged.windows.continues) == [0, 1, 0, 1, 1]


def test_one_profile_comes_out_as_it_went_in():
    profile = recording("abcdef", 3, burst_length=150)
    assert merge_profiles([(profile, 1)]) == profile


def test_sampling_keeps_whole_bursts_and_each_inputs_weight(monkeypatch):
    monkeypatch.setattr(merge, "MAX_WINDOW_MEMBERS", 6000)
    inputs = [(recording("abcde", 2000), 1), (recording("vwxyz", 2000), 3)]
    merged = merge_profiles(inputs)
    assert merged == merge_profiles(inputs)
    names, windows = named_windows(merged), merged.windows
    assert len(names) == 2000 and list(windows.continues) == [0, 1, 1, 1] * 500
    assert all(names[i][1] == names[i + 1][0] for i in range(1999) if windows.continues[i + 1])
    light = sum(weight for name, weight in zip(names, windows.weights, strict=True) if name < "v")
    assert light == pytest.approx(8000, rel=0.2)
    assert sum(windows.weights) - light == pytest.approx(24000, rel=0.2)


def test_an_unbroken_recording_doesnt_crowd_out_another(monkeypatch):
    monkeypatch.setattr(merge, "MAX_WINDOW_MEMBERS", 6000)
    merged = merge_profiles([(recording(names, 1, 2000), 1) for names in ("abcde", "vwxyz")])
    names = named_windows(merged)
    assert 500 < sum(name < "v" for name in names) < 1500
    joined = [i for i in range(1, len(names)) if merged.windows.continues[i]]
    assert all(names[i - 1][1] == names[i][0] for i in joined)


def test_dropped_runs_lose_no_function():
    profiles = (
        Profile([FunctionId("main"), FunctionId(f"f{n}")], runs=[[0, 1]]) for n in range(300)
    )
    merged = merge_profiles((profile, 1) for profile in profiles)
    assert len(merged.runs) == MAX_RUNS
    assert {function for run in merged.runs for function in run} == set(range(301))


def test_memory_doesnt_grow_with_the_number_of_inputs(monkeypatch):
    monkeypatch.setattr(merge, "MAX_WINDOW_MEMBERS", 2000)
    names = [f"f{number}" for number in range(10)]

    def peak(count):
        shuffler = random.Random(1)
        tracemalloc.start()
        merge_profiles((recording(shuffler.sample(names, 10), 5), 1) for _ in range(count))
        _, highest = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return highest

    assert peak(1000) < 1.5 * peak(200)


def test_the_command_takes_weights_and_any_format_and_may_replace_an_input(tmp_path):
    callgrind = "events: Ir\nob=/home/me/app\nfl=/home/me/a.c\nfn=g\n1 4\n"
    write(tmp_path, {"a.txt": "main f 10\n", "12:30": "main f 1\n", "out": callgrind})
    linkorder("merge", "-o", "p", "a.txt:2", "12:30", "out", cwd=tmp_path)
    linkorder("merge", "-o", "p", "p:0.5", "12:30:100", cwd=tmp_path)
    merged = load_profile(tmp_path / "p")
    assert named_calls(merged) == {("main", "f"): 110}
    assert merged.functions[2] == FunctionId("g", "a.c", 0, "app")


@pytest.mark.parametrize(
    ("word", "status", "message"),
    [
        ("a.txt:0", 2, "a weight is a number"),
        ("a.txt:-1", 2, "a weight is a number"),
        ("a.txt:0,5", 2, "a weight is a number"),
        ("a.txt:1e400", 2, "a weight is a number"),
        ("missing", 1, "missing: No such file"),
        (".", 1, "has to be a regular file"),
        ("bad.txt", 1, "bad.txt:2: expected"),
    ],
)
def test_a_failed_merge_leaves_the_output_alone(tmp_path, word, status, message):
    write(tmp_path, {"a.txt": "main f 10\n", "bad.txt": "a b 1\na b\n", "p": "old"})
    assert (
        message in linkorder("merge", "-o", "p", "a.txt", word, cwd=tmp_path, status=status).stderr
    )
    assert (tmp_path / "p").read_text() == "old"
