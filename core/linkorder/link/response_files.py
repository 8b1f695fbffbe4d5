"""`@file` arguments, read and written as compilers and linkers do."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from linkorder.errors import InputError
from linkorder.link.pipes import capture_descriptor
from linkorder.support.files import decode, encode

MAX_DEPTH = 64
MAX_BYTES = 64 << 20

_WORD = r"""(?sa)(?:\\.|'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[^\s\\'"])+"""
_QUOTED = r"""(?s)\\.|'((?:\\.|[^\\'])*)'|"((?:\\.|[^\\"])*)["]"""


def expand_response_files(words: Sequence[str]) -> list[str]:
    """The words, with each `@file` replaced by the words in that file."""
    return list(_Reader().expand(words, 0))


def write_response_file(path: Path, words: Iterable[str]) -> None:
    quoted = (re.sub(r"""([\s\\'"])""", r"\\\1", word) or '""' for word in words)
    path.write_bytes(encode("\n".join(quoted)))


class _Reader:
    def __init__(self) -> None:
        self._bytes_read = 0

    def expand(self, words: Sequence[str], depth: int) -> Iterator[str]:
        for word in words:
            if word.startswith("-Wl,") and ",@" in word:
                for part in self.expand(word.split(",")[1:], depth):
                    yield from ("-Xlinker", part)
                continue
            if word.startswith("@"):
                capture_descriptor(word[1:])
            if word.startswith("@") and os.path.isfile(word[1:]):
                yield from self.expand(self._read(word[1:], depth), depth + 1)
            else:
                yield word

    def _read(self, path: str, depth: int) -> list[str]:
        # Even an empty file counts for something, so that the limit also bounds their number.
        self._bytes_read += max(os.path.getsize(path), 4096)
        if depth >= MAX_DEPTH:
            raise InputError(path, f"response files nest past the limit of {MAX_DEPTH}")
        if self._bytes_read > MAX_BYTES:
            raise InputError(path, f"response files exceed the limit of {MAX_BYTES >> 20} MiB")
        words = re.findall(_WORD, decode(Path(path).read_bytes()).removeprefix("\ufeff"))
        return [re.sub(_QUOTED, _unquote, word) for word in words]


def _unquote(part: re.Match[str]) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", part[part.lastindex or 0])
