"""Each algorithm's own rules and options, on problems small enough to work out on paper."""

from collections import Counter
from random import Random

import pytest
from random_problems import random_problem, windows_of

from linkorder import algorithms
from linkorder.algorithms.problem import Problem
from linkorder.profile.model import Call
from support import ROOT, assert_placed, code_blocks, linkorder, run, write


def clusters(name, sizes, calls=(), options=None, **evidence):
    algorithm = algorithms.load(name)
    problem = Problem(sizes, calls=[Call(*call) for call in calls], **evidence)
    return algorithm.order(problem, algorithm.options(**options or {}))


def test_cdsort_limits_its_chains():
    path = [(node, node + 1, 100) for node in range(9)]
    assert max(map(len, clusters("cdsort", [16] * 10, path))) > 3
    assert max(map(len, clusters("cdsort", [16] * 10, path, {"max_chain_size": 3}))) <= 3


def test_hfsort_weighs_by_samples_and_leaves_out_functions_without():
    calls, samples = [(0, 1, 10), (0, 2, 9), (3, 0, 281)], [100, 100, 100, 0]
    assert clusters("hfsort", [16] * 4, calls, samples=samples) == [[0, 1], [2]]
    ignored = {"use_samples": False}
    assert clusters("hfsort", [16] * 4, calls, ignored, samples=samples) == [[3, 0, 1, 2]]


@pytest.mark.parametrize("name", ["hfsort", "hfsort+"])
def test_samples_that_count_instructions_do_not_drown_the_calls(name):
    calls, samples = [(0, 1, 100), (0, 2, 60), (3, 4, 1000), (4, 3, 1000)], [100, 100, 60, 999, 999]
    as_calls = clusters(name, [500] * 5, calls, samples=samples)
    assert [0, 1, 2] in map(sorted, as_calls)
    assert clusters(name, [500] * 5, calls, samples=[40 * count for count in samples]) == as_calls


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [[0, 1], [2]]),
        ({"max_cluster_size": 1015}, [[0], [1], [2]]),
        ({"min_caller_percent": 70}, [[0], [1], [2]]),
        ({"max_density_drop": 1.5}, [[0], [1], [2]]),
    ],
)
def test_hfsort_options(options, expected):
    calls = [(0, 0, 10), (0, 1, 60), (2, 1, 40)]
    assert clusters("hfsort", [16, 1000, 16], calls, options) == expected


def test_hfsort_plus_first_joins_sole_partners_however_far_apart():
    sizes, calls, samples = [20_000, 16], [(0, 1, 100)], [100, 10**6]
    assert clusters("hfsort+", sizes, calls, samples=samples) == [[0, 1]]
    shared = [*calls, (2, 1, 20)]
    assert [0] in clusters("hfsort+", [*sizes, 16], shared, samples=[*samples, 20])


def test_hfsort_plus_puts_the_heavier_callee_nearer():
    calls = [(0, 1, 10), (0, 2, 30), (3, 4, 10**4)]
    assert [0, 2, 1] in clusters("hfsort+", [500] * 5, calls)
    assert [0] in clusters("hfsort+", [500] * 5, calls, {"min_edge_share": 0.01})


def test_pettis_hansen_adds_directions_and_turns_clusters():
    calls = [(0, 1, 30), (1, 0, 30), (2, 3, 55), (0, 2, 50), (1, 3, 1)]
    assert clusters("pettis-hansen", [16] * 4, calls) in ([[1, 0, 2, 3]], [[3, 2, 0, 1]])
    assert clusters("pettis-hansen", [16] * 4, calls, {"max_cluster_size": 32}) == [[2, 3], [0, 1]]


@pytest.mark.parametrize("seed", range(30))
def test_pettis_hansen_forms_the_clusters_of_the_quadratic_method(seed):
    random = Random(seed)
    sizes = [random.randint(1, 100) for _ in range(25)]
    pairs = dict.fromkeys(tuple(random.sample(range(25), 2)) for _ in range(60))
    calls = [(*pair, random.randrange(1, 10**9)) for pair in pairs]
    group = {node: frozenset([node]) for pair in pairs for node in pair}
    while True:
        between = Counter()
        for caller, callee, weight in calls:
            both = group[caller] | group[callee]
            if group[caller] != group[callee] and sum(sizes[node] for node in both) <= 300:
                between[both] += weight
        if not between:
            break
        best = max(between, key=between.get)
        group |= dict.fromkeys(best, best)
    found = clusters("pettis-hansen", sizes, calls, {"max_cluster_size": 300})
    assert set(map(frozenset, found)) == set(group.values())


def test_exec_count_takes_samples_then_calls_then_windows():
    calls, windows = [(0, 1, 5), (0, 2, 3), (2, 2, 3)], windows_of(3, [[2, 0, 1], [0, 1], [0]])
    assert clusters("exec-count", [9] * 3, calls, samples=[1, 7, 7]) == [[1, 2, 0]]
    assert clusters("exec-count", [9] * 3, calls, windows=windows) == [[2, 1, 0]]
    assert clusters("exec-count", [9] * 3, windows=windows) == [[0, 1, 2]]
    assert clusters("exec-count", [9] * 3, samples=[1, 0, 2]) == [[2, 0]]


def test_random_depends_on_its_seed_and_keeps_to_the_cap():
    first, second = (
        clusters("random", [10] * 40, [], {"seed": seed, "max_cluster_size": 55}, samples=[1] * 40)
        for seed in (1, 2)
    )
    assert first != second
    assert list(map(len, first)) == [5] * 8


def test_startup_keeps_first_call_order_where_runs_agree():
    problem = random_problem(3, ["runs"], count=200)
    order = list(dict.fromkeys(node for calls in problem.runs for node in calls))
    for copies in (1, 3):
        assert clusters("startup", problem.sizes, runs=[order] * copies) == [order]


def test_startup_gathers_what_only_one_run_needs():
    (order,) = clusters("startup", [64] * 9, runs=[[0, 1, 2, 3, 4, 5, 6, 7, 8], [0, 2, 4, 6, 8]])
    places = sorted(map(order.index, [1, 3, 5, 7]))
    assert places[-1] - places[0] < 5


def test_startup_puts_last_what_only_unweighed_runs_need():
    runs = [[0, 1], [3, 1, 2]]
    assert clusters("startup", [64] * 4, [], {"max_runs": 1}, runs=runs) == [[0, 1], [3, 2]]


def test_startup_touches_fewer_pages_than_balanced_partitioning(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    from algorithms_startup import balanced_partitioning, pages_touched

    random = Random(0)
    sizes = [16 * random.randint(1, 30) for _ in range(900)]
    nodes = random.sample(range(900), 900)
    features = [(nodes[i : i + 15], random.random(), random.random()) for i in range(0, 900, 15)]
    runs = []
    for _ in range(8):
        used = [(when + random.gauss(0, 0.1), f) for f, when, p in features if random.random() < p]
        runs.append([node for _, f in sorted(used) for node in f if random.random() < 0.95])

    def area(order):
        return sum(sum(pages_touched(sizes, order, calls)) for calls in runs)

    ours = [node for cluster in clusters("startup", sizes, runs=runs) for node in cluster]
    assert area(ours) < area(balanced_partitioning(Problem(sizes, runs=runs), tmp_path))


def test_another_package_adds_the_algorithm_of_the_manual(tmp_path):
    module, registration = (code_blocks("algorithms.md", kind)[-1] for kind in ("python", "toml"))
    entry_point = registration.split('[project.entry-points."')[1].replace('"', "")
    write(
        tmp_path,
        {
            "site/smallest.py": module,
            "site/smallest-1.dist-info/METADATA": "Name: smallest\nVersion: 1\n",
            "site/smallest-1.dist-info/entry_points.txt": f"[{entry_point}",
            "app.c": """
                int large(int x) { return x * x * x * x * x * x * x * x * x * x * x * x * x; }
                int medium(int x) { return x * x * x * x * x * x; }
                int small(int x) { return x; }
                int main(void) { return large(0) + medium(0) + small(0); }""",
            "graph.txt": "large medium 1\nmedium small 1\n",
            "linkorder.yaml": "targets: {app: {algorithm: smallest-first, profile: graph.txt,"
            " options: {reverse: false}}}",
        },
    )
    run("gcc", "-c", "-ffunction-sections", "app.c", cwd=tmp_path)
    site = {"PYTHONPATH": str(tmp_path / "site")}
    linkorder("link", "--", "gcc", "app.o", "-o", "app", cwd=tmp_path, env=site)
    assert_placed(tmp_path / "app", ["small", "medium", "large"])
