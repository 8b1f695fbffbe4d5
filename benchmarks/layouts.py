"""Lays an order out, for scores that share no code with the algorithms."""

from collections.abc import Sequence
from itertools import accumulate

from linkorder import algorithms
from linkorder.algorithms.problem import Problem

PAGE = 4096


def order_by(name: str, problem: Problem) -> list[int]:
    """With the algorithm's default options."""
    algorithm = algorithms.load(name)
    return [node for nodes in algorithm.order(problem, algorithm.options()) for node in nodes]


def starts_of(sizes: Sequence[int], order: Sequence[int]) -> dict[int, int]:
    return dict(zip(order, accumulate((sizes[node] for node in order), initial=0), strict=False))
