"""A link command: what it asks for, and variants of it."""

import os
import re
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from linkorder.errors import InputError
from linkorder.files import decode, encode

MAX_RESPONSE_DEPTH = 64
MAX_RESPONSE_BYTES = 64 << 20
_MAX_COMMAND_BYTES = 100_000

_LINKER = re.compile(r"(?:.*-)?(?:ld(?:\.\w+)?|mold|gold)(?:-[\d.]+)?")
_NOT_A_FINAL_LINK = {"-r", "-Ur", "--relocatable", "--version", "--help", "-###"}
_NOT_A_LINK = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}
_STRIP = {"-s", "--strip-all", "-strip-all", "-x", "--discard-all", "-discard-all"}
_RESPONSE_WORD = re.compile(
    r"""(?:\\.|'(?:\\.|[^\\'])*'|"(?:\\.|[^\\"])*"|[^\s\\'"])+""", re.S | re.A
)
_RESPONSE_PART = re.compile(r"""\\.|'((?:\\.|[^\\'])*)'|"((?:\\.|[^\\"])*)["]""", re.S)


@dataclass(frozen=True)
class LinkCommand:
    words: tuple[str, ...]
    """With response files expanded. A launcher such as ccache may come before the compiler."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> "LinkCommand":
        return cls((words[0], *_ResponseFiles().expand(words[1:])))

    @property
    def is_bare_linker(self) -> bool:
        return bool(_LINKER.fullmatch(os.path.basename(self.words[0])))

    @property
    def output(self) -> Path:
        outputs = [self.words[index][skip:] for index, skip in self._output_words()]
        return Path(outputs[-1] if outputs else "a.out")

    @property
    def is_final_link(self) -> bool:
        if not self.is_bare_linker and any(word in _NOT_A_LINK for word in self._driver_words()):
            return False
        if self.output.exists() and not self.output.is_file():
            return False
        return _NOT_A_FINAL_LINK.isdisjoint(self.options())

    @property
    def is_shared(self) -> bool:
        return not {"-shared", "--shared", "-Bshareable"}.isdisjoint(self.options())

    def options(self) -> Iterator[str]:
        """Every word, with `-Wl,` lists taken apart."""
        for word in self.words[1:]:
            if word != "-Xlinker":
                yield from word.split(",")[1:] if word.startswith("-Wl,") else [word]

    def values_of(self, option: str) -> list[str]:
        """The values of a linker option, given with one dash or two, and with `=` or without."""
        words = list(self.options())
        values = []
        for word, following in zip(words, [*words[1:], ""], strict=True):
            name, equals, value = word.partition("=")
            if name in (f"-{option}", f"--{option}"):
                values.append(value if equals else following)
        return values

    def with_output(self, output: Path) -> "LinkCommand":
        words = list(self.words)
        for index, skip in self._output_words():
            words[index] = words[index][:skip] + str(output)
        return LinkCommand(tuple(words) if self._output_words() else (*words, "-o", str(output)))

    def with_options(self, *options: str, first: bool = False) -> "LinkCommand":
        """Adds linker options: last, or before the user's scripts and search folders."""
        added = [word for option in options for word in ("-Xlinker", option)]
        if self.is_bare_linker or all(option.startswith("-L") for option in options):
            added = list(options)  # A driver puts its own folders before any `-Xlinker -L`.
        at = self._first_link_word() if first else len(self.words)
        return LinkCommand((*self.words[:at], *added, *self.words[at:]))

    def with_symbols(self) -> "LinkCommand":
        """The command without the options that strip its output."""
        language = not self.is_bare_linker  # To a driver, `-x` names a language.
        return self.edited(
            lambda word, for_linker: (
                None if word in _STRIP and (for_linker or not language or word == "-s") else word
            )
        )

    def edited(self, edit: Callable[[str, bool], str | None]) -> "LinkCommand":
        """Replaces or drops words. `edit` is told whether a word is passed on to the linker."""
        words = [self.words[0]]
        for previous, word in zip(self.words, self.words[1:], strict=False):
            if word == "-Xlinker":
                continue
            is_list = word.startswith("-Wl,")
            for_linker = is_list or previous == "-Xlinker"
            parts = word.split(",")[1:] if is_list else [word]
            kept = [new for part in parts if (new := edit(part, for_linker)) is not None]
            if is_list and kept == parts:
                words.append(word)
            else:
                words += [w for part in kept for w in ["-Xlinker"] * for_linker + [part]]
        return LinkCommand(tuple(words))

    def run(self, folder: Path, **environment: str) -> "subprocess.CompletedProcess[bytes]":
        """Runs quietly. `folder` takes a response file if the command is too long without."""
        words = list(self.words)
        if sum(map(len, words)) > _MAX_COMMAND_BYTES:
            at = self._first_link_word()
            quoted = (re.sub(r"""([\s\\'"])""", r"\\\1", word) or '""' for word in words[at:])
            (folder / "link.rsp").write_bytes(encode("\n".join(quoted)))
            words[at:] = [f"@{folder / 'link.rsp'}"]
        # Inherited descriptors carry Make's jobserver to an LTO link.
        return subprocess.run(
            words, capture_output=True, close_fds=False, env=os.environ | environment
        )

    def _driver_words(self) -> Iterator[str]:
        at = self._first_link_word()
        pairs = zip(self.words, self.words[1:], strict=False)
        # Words such as `cmake -E env` belong to a launcher.
        return (
            word
            for index, (previous, word) in enumerate(pairs, 1)
            if previous != "-Xlinker" and (index >= at or word != "-E")
        )

    def _first_link_word(self) -> int:
        starts = ("-o", "-L", "-l", "-T", "-Wl,", "-Xlinker", "--script")
        found = (
            index
            for index, word in enumerate(self.words)
            if index and (word.startswith(starts) or word.endswith((".o", ".a")))
        )
        return next(found, len(self.words))

    def _output_words(self) -> list[tuple[int, int]]:
        """Each word that names the output, and the length of the option that it starts with."""
        found = []
        for index, word in enumerate(self.words):
            previous = self.words[index - 1] if index else ""
            if previous in ("-o", "--output") and word != "-Xlinker":
                found.append((index, 0))
            elif word.startswith("--output="):
                found.append((index, len("--output=")))
            elif word.startswith("-o") and word[2:] and previous not in ("-Xlinker", "-mllvm"):
                found.append((index, 2))
        return found


class _ResponseFiles:
    def __init__(self) -> None:
        self._bytes_read = 0

    def expand(self, words: Sequence[str], depth: int = 0) -> Iterator[str]:
        for word in words:
            if word.startswith("-Wl,") and ",@" in word:
                for part in self.expand(word.split(",")[1:], depth):
                    yield from ("-Xlinker", part)
            elif word.startswith("@") and os.path.isfile(word[1:]):
                yield from self.expand(self._read(word[1:], depth), depth + 1)
            else:
                yield word

    def _read(self, path: str, depth: int) -> list[str]:
        self._bytes_read += max(os.path.getsize(path), 4096)
        if depth >= MAX_RESPONSE_DEPTH:
            raise InputError(path, f"response files nest past the limit of {MAX_RESPONSE_DEPTH}")
        if self._bytes_read > MAX_RESPONSE_BYTES:
            raise InputError(path, f"response files exceed {MAX_RESPONSE_BYTES >> 20} MiB")
        text = decode(Path(path).read_bytes())
        return [_RESPONSE_PART.sub(_unquote, word) for word in _RESPONSE_WORD.findall(text)]


def _unquote(part: re.Match[str]) -> str:
    inside = part[part.lastindex or 0]
    return re.sub(r"\\(.)", r"\1", inside, flags=re.S)
