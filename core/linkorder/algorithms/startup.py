"""startup: touch as few pages as possible early in a run, by placing code as it is first needed."""

from linkorder.algorithms.problem import Algorithm, Clusters, NoOptions, Problem


def order(problem: Problem, options: NoOptions) -> Clusters:
    problem.require("runs")
    return [list(dict.fromkeys(node for run in problem.runs for node in run))]


ALGORITHM = Algorithm("First-call order, for the fewest pages touched early.", order)
