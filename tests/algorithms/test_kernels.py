"""Compiled kernels: the same results as Python's, and a cache that can't go wrong."""

import sys

import pytest
from random_problems import random_problem

from linkorder import algorithms
from linkorder.algorithms import greedy
from support import run, write


@pytest.mark.parametrize("name", ["cdsort", "hfsort+", "startup"])
def test_compiled_and_plain_orders_are_equal(name, monkeypatch):
    algorithm = algorithms.load(name)
    for seed in range(25):
        problem = random_problem(seed, count=None if seed % 5 else 300)
        orders = []
        for threshold in (0, 10**18):
            monkeypatch.setattr(greedy, "_SCORES_WORTH_COMPILING", threshold)
            orders.append(algorithm.order(problem, algorithm.options()))
        assert orders[0] == orders[1], seed


SCRIPT = """
import sys
from linkorder.algorithms import kernel

@kernel.step
def scaled(value, factor):
    return value * factor

def scale(table, count, factor):
    for index in range(count):
        table[index] = scaled(table[index], factor)

table, _, _ = kernel.run(scale, [1.0, 2.0], 2, 3.0, compiled=True)
print(*table, "compiled" if "numpy" in sys.modules else "loaded")
"""


@pytest.fixture
def output(tmp_path):
    """Runs a script that has run once already."""

    def run_script(text=SCRIPT, cache=tmp_path / "cache"):
        write(tmp_path, {"script.py": text})
        environment = {"XDG_CACHE_HOME": str(cache)}
        return run(sys.executable, tmp_path / "script.py", env=environment).stdout

    assert run_script() == "3.0 6.0 compiled\n"
    return run_script


def test_a_second_run_loads_from_the_users_cache(output, tmp_path):
    assert output() == "3.0 6.0 loaded\n"
    assert {path.name for path in tmp_path.iterdir()} == {"script.py", "cache"}


def test_a_damaged_cache_is_not_loaded(output, tmp_path):
    (cached,) = (tmp_path / "cache/linkorder").iterdir()
    cached.write_bytes(cached.read_bytes()[:200])
    assert output() == "3.0 6.0 compiled\n"


def test_an_edit_to_a_step_compiles_again(output):
    assert output(SCRIPT.replace("value * factor", "value + factor")) == "4.0 5.0 compiled\n"


def test_it_works_without_a_cache(output, tmp_path):
    assert output(cache=tmp_path / "script.py/unwritable") == "3.0 6.0 compiled\n"
