"""Runs helper programs such as `perf` and `c++filt`, whose output may be too large to hold."""

import os
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

from linkorder.errors import LinkOrderError
from linkorder.support.files import decode


@contextmanager
def output_of(command: Sequence[str], purpose: str, given: bytes = b"") -> Iterator[IO[bytes]]:
    """The command's output as a stream.

    `given` is its standard input. `purpose`, such as "demangling names", starts an error message.
    """
    # perf would fetch symbols from debuginfod, which makes a build depend on the network.
    environment = os.environ | {"DEBUGINFOD_URLS": ""}
    with TemporaryFile() as source, TemporaryFile() as errors:
        source.write(given)
        source.seek(0)
        try:
            process = subprocess.Popen(
                command, stdin=source, stdout=subprocess.PIPE, stderr=errors, env=environment
            )
        except FileNotFoundError:
            raise LinkOrderError(f"{purpose} needs `{command[0]}`, which isn't on PATH") from None
        with process:
            assert process.stdout
            try:
                yield process.stdout
            except BaseException:
                process.kill()
                raise
        if process.returncode:
            errors.seek(0)
            said = " ".join(decode(errors.read(500)).split()) or f"status {process.returncode}"
            raise LinkOrderError(f"{purpose} failed in `{command[0]}`: {said}")
