"""Times linkorder's builds beside BOLT's and lld's, on inputs that training didn't see.

Prints the tables of docs/performance.md. `scripts/setup.sh benchmarks` installs what it needs.
Binaries are kept in the work folder, so a second run only times them.
"""

import argparse
import math
import statistics
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from linkorder.compare.paired import Measurement, Ratio, measure_rivals
from optimised import RECIPES, Builds
from programs import PROGRAMS
from timing import as_installed

_SOURCE_BUILT = [name for name, program in PROGRAMS.items() if program.source_package]
_DUELS = [
    ("order", "CDSort"),
    ("blocks", "BOLT"),
    ("pgo + lto + blocks", "PGO + ThinLTO + BOLT"),
    ("GCC pgo + lto", "GCC PGO + LTO + BOLT"),
]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("programs", nargs="*", metavar="PROGRAM", help=", ".join(_SOURCE_BUILT))
    add("--work", type=Path, default=Path("build/benchmark"))
    add("--seconds", type=float, default=180, help="the most time to spend timing one program")
    add("--again", action="append", default=[], choices=RECIPES, help="make this build anew")
    add("--no-build", action="store_true", help="time only the binaries that exist")
    arguments = parser.parse_args()
    work = arguments.work.absolute()

    programs = {name: Builds(name, work) for name in arguments.programs or _SOURCE_BUILT}
    for builds in programs.values():
        for build in arguments.again:
            builds.path(build).unlink(missing_ok=True)
        for build in [] if arguments.no_build else RECIPES:
            builds.binary(build)
    measured = {name: _measure(builds, arguments.seconds) for name, builds in programs.items()}
    _print_times(measured)
    _print_duels(measured)


def _measure(builds: Builds, seconds: float) -> Measurement:
    workload = builds.plain.unseen
    binaries = {build: builds.path(build) for build in RECIPES if builds.path(build).exists()}
    expected = _outcome(workload.command(binaries["plain"]))
    for build, binary in list(binaries.items()):
        if _outcome(workload.command(binary)) != expected:
            if not build.endswith("BOLT"):
                raise SystemExit(f"{binary} doesn't behave like the plain build")
            print(f"{binary} doesn't behave like the plain build, and isn't timed")
            del binaries[build]
    rivals = {
        build: as_installed(binary, workload.command(binary), workload.folder)
        for build, binary in binaries.items()
    }
    return measure_rivals(rivals, seconds=seconds, margin=0.002)


def _outcome(command: Sequence[str]) -> tuple[int, bytes, bytes]:
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    return result.returncode, result.stdout, result.stderr


def _print_times(measured: dict[str, Measurement]) -> None:
    _print_header("Time against plain", measured)
    plain = [[run.seconds for run in one.samples["plain"]] for one in measured.values()]
    _print_row("plain", [*(f"{statistics.median(runs) * 1000:,.0f} ms" for runs in plain), ""])
    for build in list(RECIPES)[1:]:
        ratios = _ratios(measured.values(), build, "plain")
        cells = [f"{ratio.value:.3f}" if ratio else "" for ratio in ratios]
        _print_row(build, [*cells, _mean(ratios)])
    _print_row("rounds", [*(str(len(runs)) for runs in plain), ""])


def _print_duels(measured: dict[str, Measurement]) -> None:
    _print_header("Ours over theirs", measured)
    for ours, theirs in _DUELS:
        ratios = _ratios(measured.values(), ours, theirs)
        cells = [f"{r.value:.3f} ±{(r.high - r.low) / 2:.3f}" if r else "" for r in ratios]
        _print_row(f"{ours} over {theirs}", [*cells, _mean(ratios)])


def _ratios(measured: Iterable[Measurement], build: str, baseline: str) -> list[Ratio | None]:
    return [
        one.ratio(build, baseline) if {build, baseline} <= one.samples.keys() else None
        for one in measured
    ]


def _mean(ratios: Sequence[Ratio | None]) -> str:
    """Left out unless every program has the build, since it couldn't be compared with others."""
    values = [ratio.value for ratio in ratios if ratio]
    return f"{math.prod(values) ** (1 / len(values)):.3f}" if len(values) == len(ratios) else ""


def _print_header(title: str, programs: Iterable[str]) -> None:
    columns = [*programs, "Geometric mean"]
    print()
    _print_row(title, columns)
    _print_row("---", ["---:"] * len(columns))


def _print_row(title: str, cells: Sequence[str]) -> None:
    print(f"| {' | '.join([title, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
