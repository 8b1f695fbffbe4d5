"""Saves and loads profiles in our own format, which docs/profiles.md specifies.

Users commit these files, so every released version of the format has to stay readable. To change
the format, add a version.
"""

import json
import lzma
import math
import re
import sys
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import IO, Any, NamedTuple

from linkorder.errors import InputError
from linkorder.profile.model import Call, FunctionId, Profile, Windows
from linkorder.support.files import write_atomically

MAGIC = b"linkorder profile "
VERSION = 1
MAX_UNPACKED_BYTES = 1 << 30
MAX_MEMORY_BYTES = 2 << 30
"""A small file can unpack to millions of entries, so their memory is estimated before loading."""


class _Column(NamedTuple):
    type_code: str
    memory: int
    """The bytes that an entry takes once it is loaded and merged, with its related columns."""


_COLUMNS = {
    "samples": _Column("Q", 50),
    "callers": _Column("I", 120),
    "callees": _Column("I", 120),
    "call_weights": _Column("Q", 120),
    "run_lengths": _Column("I", 100),
    "run_members": _Column("I", 50),
    "site_functions": _Column("I", 100),
    "site_offsets": _Column("I", 100),
    "members": _Column("I", 16),
    "starts": _Column("I", 40),
    "weights": _Column("f", 40),
    "continues": _Column("B", 40),
}
_MEMORY_PER_JSON_VALUE = 80
_MEMORY_PER_JSON_BYTE = 3
_MAX_COUNT = 2**64 - 1
_HEADER = re.compile(rb"(\d+) (\d+)\n")
# A function's fields after its name may be left off.
_FUNCTION_ROWS = {(str, str, int, str)[:length] for length in range(1, 5)}

_Columns = dict[str, "array[Any]"]


class _Damaged(Exception):
    pass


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
    columns = [_little_endian(array(c.type_code, values[name])) for name, c in _COLUMNS.items()]
    lengths = [len(column) for column in columns]
    index = {"functions": profile.functions, "lengths": lengths}
    labels = {"labels": profile.labels} if profile.labels else {}
    index_line = json.dumps(index | labels, separators=(",", ":")).encode() + b"\n"
    payload = b"".join([index_line, *columns])
    _check_size(path, len(payload))
    _check_memory(path, index_line, lengths)
    header = b"%s%d %d\n" % (MAGIC, VERSION, len(payload))
    write_atomically(path, header + lzma.compress(payload, preset=2))


def load_profile(path: Path) -> Profile:
    with _open_payload(path) as (stream, size):
        index, columns = _read_payload(path, stream, size)
        if not _is_consistent(len(index["functions"]), columns):
            raise _Damaged("its tables disagree")
    run_starts = accumulate(columns["run_lengths"], initial=0)
    calls = zip(columns["callers"], columns["callees"], columns["call_weights"], strict=True)
    return Profile(
        functions=[FunctionId(*row) for row in index["functions"]],
        samples=columns["samples"].tolist(),
        calls=list(map(Call._make, calls)),
        runs=[columns["run_members"][start:end].tolist() for start, end in pairwise(run_starts)],
        windows=Windows(**{field.name: columns[field.name] for field in fields(Windows)}),
        labels=index.get("labels", {}),
    )


def load_labels(path: Path) -> dict[str, str]:
    """Quicker than `load_profile`, since it doesn't unpack or check the tables."""
    with _open_payload(path) as (stream, size):
        return dict(_parse_index(_read_index_line(path, stream, size)).get("labels", {}))


@contextmanager
def _open_payload(path: Path) -> Iterator[tuple[IO[bytes], int]]:
    """Yields the unpacked stream and its size."""
    try:
        with open(path, "rb") as file:
            size = _read_header(path, file)
            with lzma.open(file) as stream:
                yield stream, size
    except (lzma.LZMAError, EOFError, _Damaged) as error:
        raise InputError(path, f"the profile is cut off or damaged ({error})") from None


def _read_header(path: Path, file: IO[bytes]) -> int:
    """Returns the size of the unpacked payload."""
    line = file.readline(100)
    if not line.startswith(MAGIC):
        raise InputError(path, "not a linkorder profile")
    version = line.removeprefix(MAGIC).partition(b" ")[0]
    if version.isdigit() and int(version) != VERSION:
        raise InputError(path, f"profile format {int(version)} needs a newer linkorder")
    header = _HEADER.fullmatch(line, len(MAGIC))
    if not header:
        raise _Damaged("its first line has no size")
    _check_size(path, int(header[2]))
    return int(header[2])


def _read_index_line(path: Path, stream: IO[bytes], size: int) -> bytes:
    line = stream.readline(min(size, MAX_MEMORY_BYTES // _MEMORY_PER_JSON_BYTE + 1))
    _check_memory(path, line, [0] * len(_COLUMNS))
    if not line.endswith(b"\n"):
        raise _Damaged("its size differs from its header's")
    return line


def _read_payload(path: Path, stream: IO[bytes], size: int) -> tuple[dict[str, Any], _Columns]:
    index_line = _read_index_line(path, stream, size)
    index = _parse_index(index_line)
    columns = {name: array(column.type_code) for name, column in _COLUMNS.items()}
    lengths = index["lengths"]
    sizes = [n * column.itemsize for n, column in zip(lengths, columns.values(), strict=True)]
    if len(index_line) + sum(sizes) != size:
        raise _Damaged("its size differs from its header's")
    _check_memory(path, index_line, lengths)
    for column, column_size in zip(columns.values(), sizes, strict=True):
        data = stream.read(column_size)
        if len(data) != column_size:
            raise _Damaged("its size differs from its header's")
        column.frombytes(data)
        _little_endian(column)
    if stream.read(1):  # Reading to the end also verifies xz's checksum.
        raise _Damaged("its size differs from its header's")
    return index, columns


def _parse_index(line: bytes) -> dict[str, Any]:
    try:
        index = json.loads(line)
    except (ValueError, RecursionError) as error:
        raise _Damaged(f"its index isn't JSON: {error}") from None
    match index:
        case {"functions": list(rows), "lengths": list(lengths)} if (
            all(type(row) is list and tuple(map(type, row)) in _FUNCTION_ROWS for row in rows)
            and len(lengths) == len(_COLUMNS)
            and all(type(length) is int and length >= 0 for length in lengths)
            and isinstance(labels := index.get("labels", {}), dict)
            and all(isinstance(value, str) for value in labels.values())
        ):
            return dict(index)
    raise _Damaged("its index has the wrong form")


def _check_size(path: Path, size: int) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(path, f"larger than the limit of {MAX_UNPACKED_BYTES >> 30} GiB unpacked")


def _check_memory(path: Path, index_line: bytes, lengths: list[int]) -> None:
    # One character outside ASCII makes Python store the whole text in four bytes a character.
    per_byte = _MEMORY_PER_JSON_BYTE * (1 if index_line.isascii() else 4)
    # Every value follows one of these marks. An object's entry takes about three values' room.
    json_values = sum(map(index_line.count, b",[{")) + 2 * index_line.count(b'":')
    memory = per_byte * len(index_line) + _MEMORY_PER_JSON_VALUE * json_values
    memory += sum(n * column.memory for n, column in zip(lengths, _COLUMNS.values(), strict=True))
    if memory > MAX_MEMORY_BYTES:
        limit = MAX_MEMORY_BYTES >> 30
        raise InputError(
            path, f"its tables would take more than the limit of {limit} GiB of memory"
        )


def _little_endian(column: "array[Any]") -> "array[Any]":
    if sys.byteorder == "big":
        column.byteswap()
    return column


def _is_consistent(function_count: int, columns: _Columns) -> bool:
    starts, members = columns["starts"], columns["members"]
    references = ("callers", "callees", "run_members", "site_functions")
    return (
        all(max(columns[name], default=-1) < function_count for name in references)
        and len(columns["samples"]) in (0, function_count)
        and len(columns["callers"]) == len(columns["callees"]) == len(columns["call_weights"])
        and sum(columns["run_lengths"]) == len(columns["run_members"])
        and max(members, default=-1) < len(columns["site_functions"])
        and len(columns["site_functions"]) == len(columns["site_offsets"])
        and len(starts) - 1 == len(columns["weights"]) == len(columns["continues"])
        and (starts[0], starts[-1]) == (0, len(members))
        and all(start <= end for start, end in pairwise(starts))
        and all(0 <= weight < math.inf for weight in columns["weights"])
    )
