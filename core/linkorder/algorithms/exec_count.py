"""exec-count: the functions that run most come first.

It separates hot code from cold, and no more, so it is for profiles that don't say who calls whom.
"""

from linkorder.algorithms.graph import execution_counts, nodes_that_ran
from linkorder.algorithms.problem import Algorithm, Clusters, NoOptions, Problem


def order(problem: Problem, options: NoOptions) -> Clusters:
    problem.require("samples", "calls", "windows")
    counts = execution_counts(problem)
    return [sorted(nodes_that_ran(problem), key=lambda node: (-counts[node], node))]


ALGORITHM = Algorithm("Functions by falling execution count.", order)
