"""startup: place code in the order in which it is first needed.

Goal
    The fewest pages touched early in a run.

Definitions
    chain    A sequence of functions that will be laid out together.
    urgency  How much a run needs a function: 0 if it never calls it, and more the sooner it does.
    cost     A chain's size times, for each run, the highest urgency of any function in it, since
             a run loads a chain as soon as it needs any part.

Steps
    With one run, the result is its order of first calls. With several:
    1. Start with each function as a chain.
    2. Of the chains that follow each other in some run, merge the two whose merge adds the least
       cost, and repeat.
    3. Lay the chains out by falling mean urgency.

The method is linkorder's own. The goal is that of Hoag et al., "Optimizing Function Layout for
Mobile Applications" (arXiv:2211.09285), whose balanced partitioning is in lld.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from linkorder.algorithms.call_graph.chains import Chains
from linkorder.algorithms.call_graph.compiled import compilable
from linkorder.algorithms.call_graph.greedy import Pairs, merge_greedily
from linkorder.algorithms.graph import renumbered
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting

_EXACT_LENGTH = 16


@dataclass(frozen=True)
class Options:
    max_runs: int = setting(
        64,
        "Most runs to weigh, picked evenly. Functions that are only in other runs go last.",
        minimum=1,
        maximum=1024,
    )


def order(problem: Problem, options: Options) -> Clusters:
    problem.require("runs", "windows")
    windows = problem.windows
    runs = problem.runs or [[windows.site_functions[site] for site in windows.members]]
    runs = [list(dict.fromkeys(run)) for run in runs if run]
    count = min(len(runs), options.max_runs)
    weighed = [runs[index * len(runs) // count] for index in range(count)]
    clusters = _group(weighed, problem.sizes) if count > 1 else weighed
    placed = {node for cluster in clusters for node in cluster}
    rest = list(dict.fromkeys(node for run in runs for node in run if node not in placed))
    return [*clusters, rest] if rest else clusters


def _group(runs: list[list[int]], node_sizes: list[int]) -> Clusters:
    """Merges the nodes of several runs, which are numbered from 0 meanwhile."""
    number: dict[int, int] = {}
    runs = [[number.setdefault(node, len(number)) for node in run] for run in runs]
    sizes = [node_sizes[node] or 1 for node in number]
    urgency, weights = [0.0] * (len(sizes) * len(runs)), [0.0] * len(sizes)
    for column, run in enumerate(runs):
        for position, node in enumerate(run, start=1):
            urgency[node * len(runs) + column] = value = _urgency(position / len(run))
            weights[node] += value * sizes[node]
    chains = Chains.of_single_nodes(sizes, weights)
    model = _Model(len(runs), urgency, urgency.copy())
    candidates = [(*pair, 1) for pair in dict.fromkeys(_candidates(runs, len(sizes)))]
    clusters = merge_greedily(chains, sizes, candidates, model, exact_length=_EXACT_LENGTH)
    return renumbered(clusters, list(number))


def _candidates(runs: list[list[int]], count: int) -> Iterator[tuple[int, int]]:
    """Pairs that follow each other in a run, or among the nodes that the same runs need."""
    needed_by = [0] * count
    for column, run in enumerate(runs):
        for node in run:
            needed_by[node] |= 1 << column
    for run in runs:
        yield from pairwise(run)
        yield from pairwise(sorted(run, key=needed_by.__getitem__))


def _urgency(progress: float) -> float:
    """1 for a run's last new function, and 1 more for each halving of the position."""
    return 1 - math.log2(progress)


class _Model(NamedTuple):
    runs: int
    node_urgency: list[float]
    """A row for each node, with a column for each run."""
    chain_urgency: list[float]
    """Likewise, the highest in each chain."""

    def score(
        self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int
    ) -> tuple[float, bool]:
        added = 0.0
        for run in range(self.runs):
            lead = self.chain_urgency[source * self.runs + run]
            lead -= self.chain_urgency[target * self.runs + run]
            added += lead * chains.size[target] if lead > 0 else -lead * chains.size[source]
        ahead = _gap(self, chains.last[source], chains.first[target])
        behind = _gap(self, chains.last[target], chains.first[source])
        return 1 / (1 + added), ahead <= behind

    def note_merge(self, chains: Chains, pairs: Pairs, pair: int, source: int, target: int) -> None:
        for run in range(self.runs):
            one, other = source * self.runs + run, target * self.runs + run
            highest = max(self.chain_urgency[one], self.chain_urgency[other])
            self.chain_urgency[one] = self.chain_urgency[other] = highest


@compilable
def _gap(model: _Model, node: int, other: int) -> float:
    """The difference between two nodes' urgencies, summed over the runs."""
    gap = 0.0
    for run in range(model.runs):
        gap += abs(
            model.node_urgency[node * model.runs + run]
            - model.node_urgency[other * model.runs + run]
        )
    return gap


ALGORITHM = Algorithm("First-call order, for the fewest pages touched early.", order, Options)
