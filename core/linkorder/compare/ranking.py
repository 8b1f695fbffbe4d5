"""Turns the runs of each algorithm's link into a recommendation."""

import statistics
from dataclasses import dataclass, field

from linkorder.compare.paired import Ratio, paired_ratio
from linkorder.compare.sample import Sample, median_sample
from linkorder.report.figures import too_small_to_gain

PLAIN = "none"
_CONTROL = "random"
_AS_GOOD = 1.05


@dataclass
class Candidate:
    """One distinct binary."""

    algorithms: list[str]
    """All that give it."""
    hot_pages: int
    predicted_misses: int | None
    samples: list[Sample] = field(default_factory=list)
    time_ratio: Ratio | None = None
    """Against the plain link, for which it is None."""

    @property
    def times(self) -> list[float]:
        return [sample.seconds for sample in self.samples]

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
    """The recommended algorithm beat the plain link by more than noise."""
    verdict: str


def rank(
    entry: str, candidates: list[Candidate], skipped: dict[str, str], current: str
) -> Comparison:
    """`current` is the configured algorithm, which stays unless another is clearly better."""
    plain, *ordered = candidates
    ratios = [paired_ratio(one.times, plain.times, len(ordered)) for one in ordered]
    for candidate, ratio in zip(ordered, ratios, strict=True):
        candidate.time_ratio = ratio
    real = [pair for pair in zip(ordered, ratios, strict=True) if pair[0].algorithms != [_CONTROL]]
    faster = [candidate for candidate, ratio in real if ratio.high < 1]
    tied = _as_fast_as_the_best(faster) or [plain, *(one for one, ratio in real if ratio.low <= 1)]
    chosen = _best_predicted(tied, current)
    names = [name for name in chosen.algorithms if name != _CONTROL]
    name = current if current in names else names[0]

    if faster and (gain := chosen.time_ratio):
        verdict = (
            f"{name} takes {1 - gain.value:.1%} less time than the plain link "
            f"({1 - gain.high:.1%} to {1 - gain.low:.1%})."
        )
        if rivals := [one.algorithms[0] for one in tied if one is not chosen]:
            verdict += f" Its difference from {', '.join(rivals)} is noise; predictions decide."
    else:
        advice = too_small_to_gain(plain.hot_pages) or "More --runs would narrow the intervals."
        verdict = (
            f"No algorithm is faster than the plain link by more than noise. {advice} "
            "Predicted misses and pages decide."
        )
    return Comparison(entry, current, candidates, skipped, name, bool(faster), verdict)


def _as_fast_as_the_best(candidates: list[Candidate]) -> list[Candidate]:
    """The best is known only afterwards, so every pair counts as a comparison."""
    if not candidates:
        return []
    best = min(candidates, key=lambda candidate: statistics.geometric_mean(candidate.times))
    pairs = len(candidates) * (len(candidates) - 1) // 2
    return [
        one
        for one in candidates
        if one is best or paired_ratio(one.times, best.times, pairs).low <= 1
    ]


def _best_predicted(candidates: list[Candidate], current: str) -> Candidate:
    best = min(candidates, key=lambda one: (one.predicted_misses or 0, one.hot_pages))
    for one in candidates:
        if (
            current in one.algorithms
            and (one.predicted_misses or 0) <= _AS_GOOD * (best.predicted_misses or 0) + 1
            and one.hot_pages <= _AS_GOOD * best.hot_pages + 1
        ):
            return one
    return best
