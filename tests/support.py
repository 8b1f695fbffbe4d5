"""Runs real tools for the tests. A missing tool is a failure, never a skip."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parent.parent
LINKORDER = str(Path(sys.executable).with_name("linkorder"))
QEMU = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]

_NM_ROW = re.compile(r"^([0-9a-f]+) (?:([0-9a-f]{8,}) )?(\S) (.*)", re.MULTILINE)


class Symbol(NamedTuple):
    name: str
    address: int
    size: int
    kind: str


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


def write_script(path, text, interpreter="/bin/sh"):
    write(path.parent, {path.name: f"#!{interpreter}\n{text}\n"})
    path.chmod(0o755)


def copy_example(name, destination, *, with_profiles=False):
    """Without what a build in the checkout has left there."""
    left = ["build", "dist", ".*", *([] if with_profiles else ["profiles"])]
    ignored = shutil.ignore_patterns(*left)
    return shutil.copytree(ROOT / "examples" / name, destination, ignore=ignored)


def doc(page):
    return (ROOT / "docs" / page).read_text("utf-8")


def code_blocks(page, language=r"\w*"):
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", doc(page), re.DOTALL | re.MULTILINE)
    found = [text for own, text in blocks if re.fullmatch(language, own)]
    assert found
    return found


def symbols(binary):
    """The defined symbols by address, according to `nm`."""
    return [
        Symbol(name, int(address, 16), int(size or "0", 16), kind)
        for address, size, kind, name in _NM_ROW.findall(run("nm", "-nS", binary).stdout)
    ]


def addresses(binary):
    return {symbol.name: symbol.address for symbol in symbols(binary)}


def layout(binary, names=None):
    """Function names by address; only `names`, if given."""
    found = [symbol.name for symbol in symbols(binary) if symbol.kind in "tTwW"]
    return found if names is None else [name for name in found if name in names]


def assert_placed(binary, order):
    """`order` lies in the binary as one block, with nothing in between."""
    found = layout(binary)
    start = found.index(order[0])
    assert found[start : start + len(order)] == list(order)
