"""Cachegrind's counts for a run. They repeat exactly, so they are kept by the binary's content."""

import hashlib
import json
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from programs import HERE, Workload


class Counts(NamedTuple):
    itlb_misses: int
    l1_misses: int
    pages: int
    """Of code, in the program and its libraries."""


def simulate(binary: Path, workload: Workload, cache: Path) -> Counts:
    key = hashlib.sha256(binary.read_bytes() + repr(workload).encode()).hexdigest()
    saved = cache / f"{key}.json"
    if not saved.exists():
        itlb_misses = int(workload.run(binary, [str(HERE / "itlb-misses")]))
        cache.mkdir(exist_ok=True)
        saved.write_text(json.dumps([itlb_misses, *_l1_misses_and_pages(binary, workload)]))
    return Counts(*json.loads(saved.read_text()))


def _l1_misses_and_pages(binary: Path, workload: Workload) -> list[int]:
    """A last level of page-sized lines that holds everything misses once a page."""
    caches = ["--I1=32768,8,64", "--D1=524288,8,4096", f"--LL={1 << 30},16,4096"]
    with tempfile.NamedTemporaryFile("r") as log:
        outputs = ["--cachegrind-out-file=/dev/null", f"--log-file={log.name}"]
        workload.run(
            binary, ["valgrind", "--tool=cachegrind", "--cache-sim=yes", *caches, *outputs]
        )
        counts = re.findall(r"(?:I1 |LLi) misses: +([\d,]+)", log.read())
    return [int(count.replace(",", "")) for count in counts]
