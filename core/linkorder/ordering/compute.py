"""Runs an algorithm on a profile that has been bound to a program."""

from dataclasses import replace
from typing import Any

from linkorder import algorithms
from linkorder.algorithms.problem import Clusters, Problem
from linkorder.errors import LinkOrderError
from linkorder.ordering.binding import Binding
from linkorder.support.sizes import size_class

MANY_NODES = 500
"""Under this many nodes an order is quick to compute, so it uses exact sizes and isn't cached."""

_WORK_FROM_SIZE_CLASSES = ("affinity", "startup", "exec-count", "user")


def uses_size_classes(problem: Problem, name: str) -> bool:
    """Whether the algorithm sees sizes rounded to powers of two.

    Its order then outlasts most edits to profiled code. The call-graph algorithms need exact
    sizes, to give the same order as lld and BOLT.
    """
    if len(problem.sizes) < MANY_NODES:
        return False
    if name == "auto":
        return bool(problem.windows or not problem.calls)
    return name in _WORK_FROM_SIZE_CLASSES


def problem_for(binding: Binding, name: str) -> Problem:
    """The problem as this algorithm sees it. With the options, it alone decides the order."""
    problem = binding.problem
    if uses_size_classes(problem, name):
        return replace(problem, sizes=list(map(size_class, problem.sizes)))
    return problem


def compute_order(binding: Binding, name: str, options: dict[str, Any]) -> tuple[str, Clusters]:
    """The algorithm's name, with its choice if it is `auto`, and its order."""
    problem = problem_for(binding, name)
    if name == "auto":
        from linkorder.algorithms.auto import choose

        choice, clusters = choose(problem)
        return f"{choice} (auto)", clusters
    algorithm = algorithms.load(name)
    try:
        clusters = algorithm.order(problem, algorithm.options(**options))
    except LinkOrderError as error:
        raise LinkOrderError(f"{name} can't run: {error}") from None
    placed = [node for cluster in clusters for node in cluster]
    if len(set(placed).intersection(range(len(binding.nodes)))) != len(placed):
        raise LinkOrderError(f"{name} returned a node twice, or one that doesn't exist")
    return name, clusters
