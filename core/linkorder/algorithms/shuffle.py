"""random: gathers the profiled functions as the other algorithms do, but in no useful order.

It is a control, which shows how much of a gain comes from separating hot code from cold.
"""

from dataclasses import dataclass
from random import Random

from linkorder.algorithms.graph import max_cluster_size_setting, nodes_that_ran
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting


@dataclass(frozen=True)
class Options:
    seed: int = setting(0, "The same seed gives the same order.", minimum=0)
    max_cluster_size: int = max_cluster_size_setting()


def order(problem: Problem, options: Options) -> Clusters:
    problem.require("samples", "calls", "runs", "windows")
    nodes = sorted(nodes_that_ran(problem), key=problem.sizes.__getitem__)
    # Unlike `shuffle`, `random` gives the same sequence in every version of Python.
    draw = Random(options.seed).random
    nodes.sort(key=lambda _: draw())
    clusters: Clusters = []
    room = -1
    for node in nodes:
        if problem.sizes[node] > room:
            clusters.append([])
            room = options.max_cluster_size
        clusters[-1].append(node)
        room -= problem.sizes[node]
    return clusters


ALGORITHM = Algorithm("A seeded random order, as a control.", order, Options)
