"""One-line messages. They go to standard error, which leaves standard output to results."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

VERBOSE_VARIABLE = "LINKORDER_VERBOSE"  # In the environment, so that it reaches a build's links.

_ERASE_LINE = "\r\x1b[K"
_steps: list[str] = []
"""The steps in progress, outermost first."""


def say(message: str) -> None:
    # One write a line keeps the lines of parallel links apart.
    line = f"linkorder: {message}\n"
    sys.stderr.write(f"{_ERASE_LINE}{line}{_status()}" if _steps else line)
    sys.stderr.flush()


def warn(message: str) -> None:
    say(f"warning: {message}")


def is_verbose() -> bool:
    return os.environ.get(VERBOSE_VARIABLE, "") not in ("", "0")


def detail(message: str) -> None:
    if is_verbose():
        say(message)


def trace(error: BaseException) -> None:
    """Prints the traceback of an error that is being handled, if the user asked for details."""
    if is_verbose():
        import traceback

        say("".join(traceback.format_exception(error)).rstrip())


@contextmanager
def progress(step: str) -> Iterator[None]:
    """Shows a long step on a terminal's last line while it lasts. Steps may nest.

    The launcher must not use it, because the build tool draws on that line.
    """
    if is_verbose() or not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        detail(step)
        yield
        return
    _steps.append(step)
    try:
        print(_ERASE_LINE + _status(), end="", file=sys.stderr, flush=True)
        yield
    finally:
        _steps.pop()
        print(_ERASE_LINE + _status(), end="", file=sys.stderr, flush=True)


def _status() -> str:
    """The progress line. It is cut to the terminal's width, since only one line can be erased."""
    width = os.get_terminal_size(sys.stderr.fileno()).columns or 80
    return printable(f"linkorder: {': '.join(_steps)} ...")[: width - 1] if _steps else ""


def printable(text: str) -> str:
    """`text`, with escapes for terminal control characters and for bytes that aren't UTF-8."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
