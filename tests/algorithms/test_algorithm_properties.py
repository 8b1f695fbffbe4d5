"""What holds for every registered algorithm."""

import copy
import dataclasses
import sys
from itertools import combinations
from pathlib import Path

import pytest
from random_problems import EVIDENCE, random_problem

from linkorder import algorithms
from linkorder.algorithms.problem import Problem
from linkorder.errors import LinkOrderError
from linkorder.profile.model import Call
from support import run

NAMES = [name for name in algorithms.BUILT_IN if name != "none"]
ENOUGH = {
    "auto": EVIDENCE,
    "affinity": ["windows"],
    "startup": ["runs", "windows"],
    "cdsort": ["calls"],
    "hfsort": ["calls"],
    "hfsort+": ["calls"],
    "pettis-hansen": ["calls"],
    "exec-count": ["samples", "calls", "windows"],
    "random": EVIDENCE,
    "user": ["runs"],
}
MIXES = [mix for size in range(len(EVIDENCE) + 1) for mix in combinations(EVIDENCE, size)]


def placed(name, problem, **options):
    algorithm = algorithms.load(name)
    clusters = algorithm.order(problem, algorithm.options(**options))
    assert all(clusters), "a cluster is empty"
    nodes = [node for cluster in clusters for node in cluster]
    assert all(type(node) is int for node in nodes)
    return nodes


@pytest.mark.parametrize("name", NAMES)
def test_places_each_node_once_or_says_what_is_missing(name):
    for seed in range(5 * len(MIXES)):
        evidence = MIXES[seed % len(MIXES)]
        problem = random_problem(seed, evidence)
        if set(evidence).isdisjoint(ENOUGH[name]):
            with pytest.raises(LinkOrderError, match=r"the profile holds no .*; record"):
                placed(name, problem)
            continue
        original = copy.deepcopy(problem)
        nodes = placed(name, problem)
        assert sorted(nodes) == list(range(len(problem.sizes))), seed
        assert problem == original
        assert placed(name, original) == nodes


@pytest.mark.parametrize("name", NAMES)
def test_empty_functions_and_zero_weights(name):
    for seed in range(30):
        problem = random_problem(seed)
        every = 1 + seed % 3
        problem.sizes[::every] = problem.samples[::every] = [0] * len(problem.sizes[::every])
        problem.calls[::every] = [Call(*call[:2], 0) for call in problem.calls[::every]]
        nodes = placed(name, problem)
        assert len(nodes) == len(set(nodes))
        assert set(nodes) >= {node for node, size in enumerate(problem.sizes) if size}


@pytest.mark.parametrize("name", NAMES)
def test_options_at_their_limits(name):
    for field in dataclasses.fields(algorithms.load(name).options):
        limits = [field.metadata["minimum"], field.metadata["maximum"]]
        for limit in (limit for limit in limits if limit is not None):
            for seed in range(5):
                nodes = placed(name, random_problem(seed, count=20), **{field.name: limit})
                assert sorted(nodes) == list(range(20)), (field.name, limit)


@pytest.mark.parametrize("name", ["cdsort", "hfsort", "hfsort+", "pettis-hansen", "exec-count"])
def test_a_function_that_ran_without_a_known_caller_is_placed(name):
    problem = Problem([16] * 3, calls=[Call(0, 1, 5)], runs=[[2, 0, 1]])
    assert sorted(placed(name, problem)) == [0, 1, 2]


def test_none_places_nothing():
    assert placed("none", random_problem(0)) == []


def test_order_is_the_same_in_any_process_and_small_inputs_import_no_numpy():
    """`affinity` is made of array operations, so it alone may, and comes last."""
    script = f"""
import sys
from random_problems import random_problem
from linkorder import algorithms
for name in sorted({NAMES}, key="affinity".__eq__):
    algorithm = algorithms.load(name)
    print(algorithm.order(random_problem(1, count=150), algorithm.options()))
    assert name == "affinity" or not {{"numpy", "numba"}} & set(sys.modules), name
"""
    here = Path(__file__).parent
    first, second = (
        run(sys.executable, "-c", script, cwd=here, env={"PYTHONHASHSEED": seed}) for seed in "12"
    )
    assert first.stdout == second.stdout
