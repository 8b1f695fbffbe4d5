"""One-line messages. They go to standard error, which leaves standard output to results."""

import os
import sys

VERBOSE_VARIABLE = "LINKORDER_VERBOSE"  # In the environment, so that it reaches a build's links.


def say(message: str) -> None:
    # One write a line keeps the lines of parallel links apart.
    sys.stderr.write(f"linkorder: {message}\n")
    sys.stderr.flush()


def warn(message: str) -> None:
    say(f"warning: {message}")


def is_verbose() -> bool:
    return bool(os.environ.get(VERBOSE_VARIABLE))


def detail(message: str) -> None:
    if is_verbose():
        say(message)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
