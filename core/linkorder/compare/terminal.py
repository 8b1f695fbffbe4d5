"""Prints a comparison on the terminal."""

from linkorder.build.starter import yaml_text
from linkorder.compare.paired import CONFIDENCE, Ratio, time_ratio
from linkorder.compare.ranking import Comparison, describe_change
from linkorder.compare.sample import Sample, median_sample
from linkorder.compare.trial import BASELINE, Method
from linkorder.report.figures import too_small_to_gain
from linkorder.report.terminal import open_console, print_table
from linkorder.report.wording import size
from linkorder.support.messages import printable


def print_comparison(target: str, comparison: Comparison, method: Method) -> None:
    console, candidates = open_console(), comparison.candidates
    runs = f"{len(comparison.baseline)} {'cold starts' if method.cold else 'runs'} each"
    console.print(f"{printable(target)}: {runs}", style="bold")
    headings = ["algorithm", "time", "change", *["read"] * method.cold, "faults", "memory"]
    print_table(console, [*headings, "misses", "pages"], _rows(comparison, method.cold))
    console.print(
        f"  Medians, and changes from the first row with {CONFIDENCE:.0%} intervals that hold "
        "together.\n  iTLB misses and hot pages are predicted from the profile.",
        style="dim",
    )
    for first, *others in (candidate.algorithms for candidate in candidates):
        if others:
            console.print(f"  The same binary as {first}: {', '.join(others)}")
    for reason in dict.fromkeys(comparison.skipped.values()):
        names = [name for name, own in comparison.skipped.items() if own == reason]
        console.print(f"  Left out: {', '.join(names)}: {printable(reason)}")
    console.print(f"\n{_gain(printable(target), comparison, method)}", style="bold")
    console.print(f"{comparison.verdict}\n\nRecommended:\n")
    console.print(f"  targets:\n    {yaml_text(comparison.entry)}:")
    console.print(f"      algorithm: {comparison.recommended}", style="bold green")


def _gain(target: str, comparison: Comparison, method: Method) -> str:
    gain, plain = comparison.gain, comparison.candidates[0]
    baseline = "its plain link" if method.orders_only else BASELINE
    if gain.high < 1 or gain.low > 1:
        return f"{target} takes {describe_change(gain, f'than {baseline}')}."
    if comparison.baseline is plain.samples and comparison.configured in plain.algorithms:
        return f"As it is configured, {target} is the same as {baseline}."
    sentence = f"These runs can't tell if {target} is faster than {baseline}: {_change(gain)}."
    if comparison.baseline is plain.samples and not method.cold:
        return f"{sentence} {too_small_to_gain(plain.hot_pages)}".rstrip()
    return sentence


def _rows(comparison: Comparison, cold: bool) -> list[list[str]]:
    baseline, candidates = comparison.baseline, comparison.candidates
    rows = []
    if baseline is not candidates[0].samples:
        rows.append([BASELINE, *_measured(baseline, None, cold), "-", "-"])
    comparisons = len(rows) + len(candidates) - 1
    for candidate in candidates:
        ratio = time_ratio(candidate.samples, baseline, comparisons) if rows else None
        measured = _measured(candidate.samples, ratio, cold)
        misses = "-" if candidate.predicted_misses is None else f"{candidate.predicted_misses:,}"
        rows.append([candidate.algorithms[0], *measured, misses, f"{candidate.hot_pages:,}"])
    return rows


def _measured(samples: list[Sample], ratio: Ratio | None, cold: bool) -> list[str]:
    median = median_sample(samples)
    return [
        f"{median.seconds:.2f} s" if median.seconds >= 1 else f"{median.seconds * 1000:.1f} ms",
        _change(ratio) if ratio else "",
        *[size(median.read_bytes)] * cold,
        f"{median.faults:,}",
        size(median.peak_bytes) if median.peak_bytes else "-",
    ]


def _change(ratio: Ratio) -> str:
    interval = f"{ratio.low - 1:+.1%}, {ratio.high - 1:+.1%}" if ratio.low else "too few runs"
    return f"{ratio.value - 1:+.1%} ({interval})"
