"""Our own file format."""

import json
import lzma
import tracemalloc
from array import array
from pathlib import Path

import pytest

from linkorder.errors import InputError
from linkorder.profile import store
from linkorder.profile.merge import merge_profiles
from linkorder.profile.model import Call, FunctionId, Profile, Windows
from linkorder.profile.read import read_profiles
from linkorder.profile.store import load_labels, load_profile, save_profile

# Every later release has to open this file. Never write it again.
VERSION_1 = Path(__file__).with_name("version-1.profile")
CONTENT = Profile(
    functions=[
        FunctionId("main"),
        FunctionId("f", "café.c", 2),
        FunctionId("g", "", -1),
        FunctionId("ns::h\udcff(int)", "", 0, "libx.so.1"),
    ],
    samples=[1, 2**40, 0, 7],
    calls=[Call(0, 1, 2**64 - 1), Call(1, 2, 5), Call(2, 2, 0)],
    runs=[[0, 1, 2], [0, 3]],
    windows=Windows(
        site_functions=array("I", [0, 1, 2, 0]),
        site_offsets=array("I", [0, 0, 0, 37]),
        members=array("I", [0, 1, 3, 2, 1, 2]),
        starts=array("I", [0, 3, 5, 6]),
        weights=array("f", [1, 1, 12.5]),
        continues=array("B", [0, 1, 0]),
    ),
)


def test_a_version_1_file_opens_whole():
    assert read_profiles([VERSION_1]) == CONTENT


@pytest.mark.parametrize("profile", [CONTENT, Profile(), Profile(labels={"config": "Release"})])
def test_what_is_saved_comes_back(tmp_path, profile):
    save_profile(tmp_path / "p", profile)
    assert load_profile(tmp_path / "p") == profile
    assert load_labels(tmp_path / "p") == profile.labels


def test_no_cut_or_changed_byte_goes_unnoticed(tmp_path):
    data = VERSION_1.read_bytes()
    for at in range(len(data)):
        for damaged in (data[:at], data[:at] + bytes([data[at] ^ 0x40]) + data[at + 1 :]):
            (tmp_path / "p").write_bytes(damaged)
            with pytest.raises(InputError):
                load_profile(tmp_path / "p")


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (b"2 10", "needs a newer linkorder"),
        (b"1 2000000000", "larger than the limit of 1 GiB"),
        (b"1 10", "its size differs"),
    ],
)
def test_the_header_is_checked_before_unpacking(tmp_path, header, message):
    (tmp_path / "p").write_bytes(b"linkorder profile %s\n%s" % (header, lzma.compress(bytes(99))))
    with pytest.raises(InputError, match=message):
        load_profile(tmp_path / "p")


def stored(functions='[["a"]]', **columns):
    columns = {"starts": [0]} | columns
    arrays = [array(kind.type_code, columns.get(name, [])) for name, kind in store._COLUMNS.items()]
    index = f'{{"functions":{functions},"lengths":{json.dumps(list(map(len, arrays)))}}}\n'
    payload = b"".join([index.encode(), *arrays])
    return b"linkorder profile 1 %d\n%s" % (len(payload), lzma.compress(payload, preset=0))


BOMBS = {
    "functions": lambda n: stored(json.dumps([[f"f{i}"] for i in range(n)])),
    "nested": lambda n: stored(json.dumps([{"k": []}] * n)),
    "calls": lambda n: stored(callers=[0] * n, callees=[0] * n, call_weights=[2**40] * n),
    "runs": lambda n: stored(run_lengths=[0] * n),
    "sites": lambda n: stored(site_functions=[0] * n, site_offsets=range(n)),
    "members": lambda n: stored(
        site_functions=[0],
        site_offsets=[0],
        members=[0] * n,
        starts=[0, n],
        weights=[1],
        continues=[0],
    ),
}


@pytest.mark.parametrize("bomb", BOMBS.values(), ids=BOMBS)
def test_the_limit_bounds_memory_whichever_table_is_large(tmp_path, monkeypatch, bomb):
    limit = 2 << 20
    monkeypatch.setattr(store, "MAX_MEMORY_BYTES", limit)
    said = ""
    for entries in (1000 << doublings for doublings in range(10)):
        (tmp_path / "p").write_bytes(bomb(entries))
        tracemalloc.start()
        try:
            merge_profiles([(load_profile(tmp_path / "p"), 1)])
        except InputError as error:
            said = str(error)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < 1.5 * limit
        if "the limit of" in said:
            break
    assert "would take more than the limit" in said and entries > 2000


def test_a_merge_keeps_the_labels_that_all_inputs_agree_on():
    inputs = [Profile(labels={"config": "Release", "arch": arch}) for arch in ("x86_64", "aarch64")]
    assert merge_profiles((profile, 1) for profile in inputs).labels == {"config": "Release"}
