"""A profile file as a reader gets it: its lines, its errors, and the binary that it is about."""

import io
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO

from linkorder.errors import InputError

MAX_LINE_LENGTH = 1 << 24
_BLOCK_LENGTH = 1 << 20
_COMMENT = re.compile(r"(?:^|\s)#")


@dataclass(frozen=True)
class ProfileFile:
    path: Path
    binary: Path | None
    """The linked program that the profile is meant for."""
    binary_ran: bool
    """Whether `binary` can be taken for the very file that was profiled, and no later link."""
    warn: Callable[[str], None]

    def error(self, problem: str, line: int | None = None) -> InputError:
        return InputError(self.path, problem, line)

    def unexpected(self, expected: str, text: str, line: int) -> InputError:
        return self.error(f"expected {expected}, not {excerpt(text)}", line)

    def profiled_binary(self) -> Path:
        """The binary to look addresses up in. In any other link they would be other functions."""
        if self.binary is None or not self.binary_ran:
            raise self.error(
                "it holds addresses, which only the binary that ran can explain; convert it with "
                f"`linkorder merge --binary BINARY -o PROFILE {self.path.name}`"
            )
        return self.binary

    def lines(self, by_hand: bool = False) -> Iterator[tuple[int, str]]:
        """Each line with its number.

        A last line without a line end shows that a tool's output was cut off, and is an error.
        It is accepted in the formats that people write `by_hand`.
        """
        with open(self.path, "rb") as file:
            yield from self.lines_of(file, by_hand)

    def lines_of(self, stream: IO[bytes], by_hand: bool = False) -> Iterator[tuple[int, str]]:
        return enumerate(chain.from_iterable(self._blocks(stream, by_hand)), start=1)

    def _blocks(self, stream: IO[bytes], by_hand: bool) -> Iterator[list[str]]:
        """Reads in blocks and not by line, so that an endless line can't fill the memory."""
        count, rest = 0, ""
        with io.TextIOWrapper(stream, "utf-8-sig", "surrogateescape") as text:
            while block := text.read(_BLOCK_LENGTH):
                lines = block.split("\n")
                lines[0] = rest + lines[0]
                if len(lines[0]) > MAX_LINE_LENGTH:
                    limit = MAX_LINE_LENGTH >> 20
                    raise self.error(f"the line is longer than the limit of {limit} MiB", count + 1)
                rest = lines.pop()
                count += len(lines)
                yield lines
        if rest.strip() and not by_hand:
            raise self.error("the file is cut off inside this line", count + 1)
        yield [rest] if rest else []


def without_comment(line: str) -> str:
    return _COMMENT.split(line, 1)[0] if "#" in line else line


def excerpt(text: str) -> str:
    """The text for a message: quoted, shortened, and with control characters escaped."""
    text = text.strip()
    return repr(text if len(text) <= 60 else text[:57] + "...")
