"""auto: the algorithm that suits what the profile holds."""

from linkorder import algorithms
from linkorder.algorithms.problem import Algorithm, Clusters, Problem


def choose(problem: Problem) -> tuple[str, Clusters]:
    name = "startup" if problem.runs else "cdsort" if problem.calls else "exec-count"
    algorithm = algorithms.load(name)
    return name, algorithm.order(problem, algorithm.options())


ALGORITHM = Algorithm("The best order for the profile.", lambda problem, _: choose(problem)[1])
