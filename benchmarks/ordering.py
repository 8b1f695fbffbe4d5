"""Measures function order alone beside its peers', with simulated misses, on unseen inputs.

Prints Markdown tables. `scripts/setup.sh benchmarks` installs what it needs.
"""

import argparse
import statistics
from pathlib import Path

from linkorder.compare.paired import measure_rivals, paired_ratio
from linkorder.compare.sample import Sample
from programs import PROGRAMS
from simulation import Counts, simulate
from timing import as_installed
from variants import Variant, plain_variants

_COLUMNS = "Order | iTLB misses | L1 misses | Pages | Time | Faults | Peak MB | Cost"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=", ".join(PROGRAMS))
    parser.add_argument("--work", type=Path, default=Path("build/benchmark"))
    parser.add_argument("--bolt", action="store_true", help="add BOLT, which needs up to 20 GB")
    parser.add_argument("--rounds", type=int, default=60, help="timed runs of each binary")
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    gains = []
    for name in arguments.programs or PROGRAMS:
        variants = list(plain_variants(name, work, arguments.bolt))
        gains.append(_report(name, variants, work, arguments.rounds))
    print(
        f"CDSort's iTLB misses over linkorder's: {statistics.geometric_mean(gains):.2f} in the mean"
    )


def _report(name: str, variants: list[Variant], work: Path, rounds: int) -> float:
    """Returns how many times fewer iTLB misses linkorder has than CDSort."""
    outputs = {variant.name: variant.unseen.run(variant.binary) for variant in variants}
    if changed := [variant for variant in outputs if outputs[variant] != outputs["plain"]]:
        raise SystemExit(f"{name} prints something else with {changed}")
    counts = {v.name: simulate(v.binary, v.unseen, work / "counts") for v in variants}
    samples = measure_rivals(
        {v.name: as_installed(v.binary, v.unseen.command(v.binary), work) for v in variants},
        rounds=rounds,
    ).samples
    seconds = {variant: [run.seconds for run in runs] for variant, runs in samples.items()}

    held_out = ", held out" if PROGRAMS[name].held_out else ""
    print(f"### {name} ({statistics.median(seconds['plain']) * 1000:.0f} ms{held_out})\n")
    print(f"| {_COLUMNS} |\n| --- |{' ---: |' * _COLUMNS.count('|')}")
    for variant in variants:
        time = _ratio(seconds[variant.name], seconds["plain"])
        print(_row(variant, counts[variant.name], samples[variant.name], time))
    gain = counts["CDSort"].itlb_misses / counts["linkorder"].itlb_misses
    print(f"\nlinkorder has {gain:.2f} times fewer iTLB misses than CDSort.", end="")
    print(f" Time over CDSort's: {_ratio(seconds['linkorder'], seconds['CDSort'])}.\n", flush=True)
    return gain


def _ratio(values: list[float], baseline: list[float]) -> str:
    return "{:.3f} ({:.3f}-{:.3f})".format(*paired_ratio(values, baseline))


def _row(variant: Variant, counts: Counts, samples: list[Sample], time: str) -> str:
    cost = f"{variant.cost.seconds:.1f} s, {variant.cost.peak_bytes / 1e6:,.0f} MB"
    if variant.profile:
        cost += f"; profile {variant.profile.stat().st_size / 1e6:.2f} MB"
    cells = [
        variant.name,
        *(f"{count:,}" for count in counts),
        "1" if variant.name == "plain" else time,
        f"{statistics.median(run.faults for run in samples):,.0f}",
        f"{statistics.median(run.peak_bytes for run in samples) / 1e6:.1f}",
        cost,
    ]
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    main()
