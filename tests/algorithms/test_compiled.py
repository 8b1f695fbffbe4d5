"""With Numba or without, the order is the same."""

import sys
from pathlib import Path

import pytest
from random_problems import random_problem

from linkorder import algorithms
from linkorder.algorithms.call_graph import compiled, greedy
from support import run


@pytest.mark.parametrize("name", ["cdsort", "hfsort+", "startup"])
def test_compiled_and_plain_orders_are_equal(name, monkeypatch):
    algorithm = algorithms.load(name)
    for seed in range(25):
        problem = random_problem(seed, count=None if seed % 5 else 300)
        orders = []
        for threshold in (1, 10**18):
            monkeypatch.setattr(greedy, "_SCORINGS_WORTH_COMPILING", threshold)
            orders.append(algorithm.order(problem, algorithm.options()))
        assert repr(orders[0]) == repr(orders[1]), seed  # No NumPy integer may get out.

    assert compiled._compile(greedy._merge_all).signatures, "Numba was never used"


def test_a_large_graph_runs_as_python_without_numba(monkeypatch):
    problem, cdsort = random_problem(0, count=300), algorithms.load("cdsort")
    expected = cdsort.order(problem, cdsort.options())
    monkeypatch.setattr(greedy, "_SCORINGS_WORTH_COMPILING", 1)
    monkeypatch.setitem(sys.modules, "numba.extending", None)
    monkeypatch.delattr(compiled, "_compile")
    assert cdsort.order(problem, cdsort.options()) == expected


SCRIPT = """
from random_problems import random_problem
from linkorder.algorithms import cdsort
from linkorder.algorithms.call_graph import greedy
greedy._SCORINGS_WORTH_COMPILING = 1
print(cdsort.order(random_problem(0, count=50), cdsort.Options()))
"""


def test_a_second_process_loads_the_compiled_code(tmp_path):
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "NUMBA_DEBUG_CACHE": "1"}
    first, second = (
        run(sys.executable, "-c", SCRIPT, cwd=Path(__file__).parent, env=environment).stdout
        for _ in range(2)
    )
    assert "data saved" in first and "data loaded" in second and "data saved" not in second
    assert first.splitlines()[-1] == second.splitlines()[-1]
