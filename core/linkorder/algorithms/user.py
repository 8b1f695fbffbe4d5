"""user: the functions of an order list, as listed."""

from linkorder.algorithms.problem import Algorithm, Clusters, NoOptions, Problem


def order(problem: Problem, options: NoOptions) -> Clusters:
    problem.require("runs")
    return [list(dict.fromkeys(node for run in problem.runs for node in run))]


ALGORITHM = Algorithm("The names in the `order` file, as listed.", order)
