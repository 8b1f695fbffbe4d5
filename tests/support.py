"""Runs real tools for the tests. A missing tool is a failure, never a skip."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
LINKORDER = str(Path(sys.executable).with_name("linkorder"))


def run(*command, cwd=None, env=None, status=0, timeout=300):
    """Run a command and check its exit status; `status=None` accepts any."""
    result = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="surrogateescape",
        timeout=timeout,
    )
    assert status in (None, result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
    assert "Traceback" not in result.stderr, result.stderr
    return result


def linkorder(*arguments, **options):
    return run(LINKORDER, *arguments, **options)


def write(folder, files):
    """Write {relative path: text} under `folder`."""
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def layout(binary, names=None):
    """Function names by address, according to `nm`; only `names`, if given."""
    rows = [line.split(maxsplit=2) for line in run("nm", "-n", binary).stdout.splitlines()]
    found = [row[2] for row in rows if len(row) == 3 and row[1] in "tTwW"]
    return found if names is None else [name for name in found if name in names]


def assert_placed(binary, order):
    """`order` lies in the binary as one block, with nothing in between."""
    found = layout(binary)
    start = found.index(order[0])
    assert found[start : start + len(order)] == list(order)
