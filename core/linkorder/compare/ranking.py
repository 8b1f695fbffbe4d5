"""Turns the runs of each algorithm's link into a recommendation.

Only measured time decides. Predicted misses explain a result, but fewer misses aren't always less
time, so the configured algorithm stays unless another is measurably faster.
"""

from dataclasses import dataclass, field

from linkorder.compare.paired import Ratio, time_ratio
from linkorder.compare.sample import Sample, median_sample

PLAIN = "none"
_CONTROL = "random"
_WORTH_A_CHANGE = 0.005
"""Two copies of one binary can differ by about this much, from where they lie in memory."""


@dataclass
class Candidate:
    """One distinct binary."""

    algorithms: list[str]
    """All the algorithms that give this binary."""
    hot_pages: int
    predicted_misses: int | None
    samples: list[Sample] = field(default_factory=list)
    time_ratio: Ratio | None = None
    """Its time over that of the plain link. None for the plain link itself."""

    @property
    def median(self) -> Sample:
        return median_sample(self.samples)


@dataclass(frozen=True)
class Comparison:
    entry: str
    """The name or glob under which the YAML has the target."""
    configured: str
    candidates: list[Candidate]
    """The plain link comes first."""
    skipped: dict[str, str]
    """Why each of the other algorithms couldn't be used."""
    recommended: str
    is_faster: bool
    """Whether the recommended algorithm beat the plain link by more than noise."""
    verdict: str
    baseline: list[Sample]
    """The runs of the project as built without linkorder. They may be those of the plain link."""
    gain: Ratio
    """The time of the build as it is configured, over that of the baseline."""


def rank(
    entry: str,
    candidates: list[Candidate],
    skipped: dict[str, str],
    configured: str,
    baseline: list[Sample] | None = None,
) -> Comparison:
    """`baseline` is needed where linkorder does more to the program than order this one link."""
    plain, *ordered = candidates
    for candidate in ordered:
        candidate.time_ratio = time_ratio(candidate.samples, plain.samples, len(ordered))
    current = next((one for one in candidates if configured in one.algorithms), plain)
    gain = time_ratio(current.samples, baseline or plain.samples, len(ordered) + bool(baseline))

    incumbent = plain if current.algorithms == [_CONTROL] else current
    chosen, lead = _measurably_fastest(candidates, incumbent)
    names = [name for name in chosen.algorithms if name != _CONTROL]
    name = configured if configured in names else names[0]
    if lead:
        beaten = "the plain link" if incumbent is plain else configured
        verdict = f"{name} takes {describe_change(lead, f'than {beaten}')}."
    else:
        verdict = f"No other algorithm is faster than {name} by more than noise."
    is_faster = bool(chosen.time_ratio and chosen.time_ratio.high < 1)
    return Comparison(
        entry=entry,
        configured=configured,
        candidates=candidates,
        skipped=skipped,
        recommended=name,
        is_faster=is_faster,
        verdict=verdict,
        baseline=baseline or plain.samples,
        gain=gain,
    )


def _measurably_fastest(
    candidates: list[Candidate], incumbent: Candidate
) -> tuple[Candidate, Ratio | None]:
    """The candidate that beats `incumbent` by most, and its ratio; or else `incumbent` itself."""
    challengers = [
        one for one in candidates if one is not incumbent and one.algorithms != [_CONTROL]
    ]
    best, lead = incumbent, None
    for challenger in challengers:
        ratio = time_ratio(challenger.samples, incumbent.samples, len(challengers))
        is_faster = ratio.high < 1 and ratio.value <= 1 - _WORTH_A_CHANGE
        if is_faster and (lead is None or ratio.value < lead.value):
            best, lead = challenger, ratio
    return best, lead


def describe_change(ratio: Ratio, than: str) -> str:
    """For a ratio whose interval doesn't include 1: "5.0% less time than X (4.0% to 6.0%)"."""
    low, high = sorted([abs(ratio.low - 1), abs(ratio.high - 1)])
    way = "less" if ratio.value < 1 else "more"
    return f"{abs(ratio.value - 1):.1%} {way} time {than} ({low:.1%} to {high:.1%})"
