"""The errors that reach users as a message. Only `--verbose` adds their tracebacks."""

from collections.abc import Iterable


class LinkOrderError(Exception):
    """A failure whose message names its cause."""

    exit_status = 1


class UsageError(LinkOrderError):
    """The command line is wrong."""

    exit_status = 2


class ConfigError(LinkOrderError):
    """A mistake in the YAML. It stops a build whatever `on_error` says."""


class TrainingError(LinkOrderError):
    """A `train` command failed, or didn't run its target."""


class InputError(LinkOrderError):
    """A file is malformed, cut off or past a limit."""

    def __init__(self, path: object, problem: str, line: int | None = None) -> None:
        super().__init__(f"{path}: {problem}" if line is None else f"{path}:{line}: {problem}")


def nearest(word: str, choices: Iterable[str]) -> str:
    """A hint to append to a message about an unknown `word`."""
    import difflib

    spellings = {choice.lower(): choice for choice in choices}
    match = difflib.get_close_matches(word.lower(), spellings, n=1, cutoff=0)
    return f"; did you mean '{spellings[match[0]]}'?" if match else ""
