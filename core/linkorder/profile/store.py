"""Saves and loads profiles in our own format, which docs/profiles.md specifies.

Users commit these files, so every released version of the format has to stay readable. To change
the format, add a version.
"""

import json
import lzma
import math
import sys
from array import array
from dataclasses import fields
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import Any

from linkorder.errors import InputError
from linkorder.profile.model import Call, FunctionId, Profile, Windows
from linkorder.support.files import write_atomically

MAGIC = b"linkorder profile "
VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30

_COLUMN_TYPES = {
    "samples": "Q",
    "callers": "I",
    "callees": "I",
    "call_weights": "Q",
    "run_lengths": "I",
    "run_members": "I",
    "site_functions": "I",
    "site_offsets": "I",
    "members": "I",
    "starts": "I",
    "weights": "f",
    "continues": "B",
}
_MAX_COUNT = 2**64 - 1


def save_profile(path: Path, profile: Profile) -> None:
    values = {
        "samples": (min(count, _MAX_COUNT) for count in profile.samples),
        "callers": (call.caller for call in profile.calls),
        "callees": (call.callee for call in profile.calls),
        "call_weights": (min(call.weight, _MAX_COUNT) for call in profile.calls),
        "run_lengths": map(len, profile.runs),
        "run_members": chain.from_iterable(profile.runs),
        **vars(profile.windows),
    }
    columns = [_little_endian(array(code, values[name])) for name, code in _COLUMN_TYPES.items()]
    index = {"functions": profile.functions, "lengths": [len(column) for column in columns]}
    payload = b"".join([json.dumps(index, separators=(",", ":")).encode(), b"\n", *columns])
    _check_size(path, len(payload))
    header = b"%s%d %d\n" % (MAGIC, VERSION, len(payload))
    write_atomically(path, header + lzma.compress(payload, preset=2))


def load_profile(path: Path) -> Profile:
    try:
        with open(path, "rb") as file:
            header = file.readline(100)
            if not header.startswith(MAGIC):
                raise InputError(path, "not a linkorder profile")
            version, size = map(int, header.removeprefix(MAGIC).split()[:2])
            if version != VERSION:
                raise InputError(path, f"profile format {version} needs a newer linkorder")
            _check_size(path, size)
            with lzma.open(file) as stream:
                payload = stream.read(max(size, 0) + 1)
        if len(payload) != size:
            raise ValueError("its size differs from its header's")
        return _parse(payload)
    except (lzma.LZMAError, EOFError, ValueError, TypeError, KeyError, RecursionError) as error:
        raise InputError(path, f"the profile is cut off or damaged ({error})") from None


def _check_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(path, f"larger than the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked")


def _little_endian(column: "array[Any]") -> "array[Any]":
    if sys.byteorder == "big":
        column.byteswap()
    return column


def _parse(payload: bytes) -> Profile:
    position = payload.index(b"\n") + 1
    index = json.loads(payload[:position])
    columns: dict[str, array[Any]] = {}
    for (name, code), length in zip(_COLUMN_TYPES.items(), index["lengths"], strict=True):
        end = position + length * array(code).itemsize
        columns[name] = _little_endian(array(code, payload[position:end]))
        position = end
    if position != len(payload):
        raise ValueError("its tables don't fill it")
    run_starts = accumulate(columns["run_lengths"], initial=0)
    calls = zip(columns["callers"], columns["callees"], columns["call_weights"], strict=True)
    profile = Profile(
        functions=[FunctionId(*row) for row in index["functions"]],
        samples=columns["samples"].tolist(),
        calls=list(map(Call._make, calls)),
        runs=[columns["run_members"][start:end].tolist() for start, end in pairwise(run_starts)],
        windows=Windows(**{field.name: columns[field.name] for field in fields(Windows)}),
    )
    if not _is_consistent(profile, columns):
        raise ValueError("its tables disagree")
    return profile


def _is_consistent(profile: Profile, columns: dict[str, "array[Any]"]) -> bool:
    windows = profile.windows
    references = ("callers", "callees", "run_members", "site_functions")
    return (
        {tuple(map(type, function)) for function in profile.functions} <= {(str, str, int, str)}
        and all(max(columns[name], default=-1) < len(profile.functions) for name in references)
        and len(profile.samples) in (0, len(profile.functions))
        and sum(columns["run_lengths"]) == len(columns["run_members"])
        and max(windows.members, default=-1) < len(windows.site_functions)
        and len(windows.site_functions) == len(windows.site_offsets)
        and len(windows.starts) - 1 == len(windows.weights) == len(windows.continues)
        and (windows.starts[0], windows.starts[-1]) == (0, len(windows.members))
        and all(start <= end for start, end in pairwise(windows.starts))
        and all(0 <= weight < math.inf for weight in windows.weights)
    )
