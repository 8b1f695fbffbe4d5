"""affinity, auto and the prediction that they rest on."""

from array import array
from itertools import accumulate
from random import Random

import numpy as np
import pytest
from random_problems import random_problem, windows_of

from linkorder.algorithms import affinity, auto, cdsort, prediction
from linkorder.algorithms.affinity.epochs import MAX_WORDS, count_epochs, find_epochs
from linkorder.algorithms.affinity.line_sharing import share_lines
from linkorder.algorithms.affinity.page_sharing import Layout, saving
from linkorder.algorithms.affinity.segment_tour import reorder_segments
from linkorder.algorithms.prediction import Trace, addresses_of, find_misses, predicted_misses
from linkorder.algorithms.problem import Problem
from linkorder.profile.model import Call

TEAMS, TEAM_SIZE = 300, 8


def team_problem(seed, windows=1500):
    """Teams of functions fill a page each, and run together. One dispatcher calls them all."""
    random = Random(seed)
    count = TEAMS * TEAM_SIZE
    contents = [
        random.sample([team + TEAMS * n for team in teams for n in range(TEAM_SIZE)], 64)
        for teams in (random.sample(range(TEAMS), 10) for _ in range(windows))
    ]
    problem = Problem([4096 // TEAM_SIZE] * count, windows=windows_of(count, contents))
    problem.calls = [Call(0, node, random.randint(1, 100)) for node in range(1, count)]
    problem.runs = [random.sample(range(count), count)]
    return problem


def misses(problem, clusters):
    order = [node for cluster in clusters for node in cluster]
    return predicted_misses(Trace.of(problem), addresses_of(problem, order))


@pytest.mark.parametrize("all_pairs", [100, 3000])
def test_finds_functions_that_run_together_but_never_call_each_other(all_pairs):
    training, unseen = team_problem(1), team_problem(2)
    ours = affinity.order(training, affinity.Options(all_pairs=all_pairs))
    ideal = [sorted(range(len(unseen.sizes)), key=lambda node: node % TEAMS)]
    assert misses(unseen, ours) < 1.5 * misses(unseen, ideal)
    assert 4 * misses(unseen, ours) < misses(unseen, cdsort.order(training, cdsort.Options()))


@pytest.mark.parametrize("windows", [1500, 4000])
def test_auto_picks_affinity_when_it_wins_without_running_cdsort(windows, monkeypatch):
    problem = team_problem(1, windows)
    monkeypatch.delattr(cdsort, "ALGORITHM")
    assert auto.choose(problem) == ("affinity", affinity.order(problem, affinity.Options()))


def test_auto_picks_a_rival_that_knows_more_than_a_short_recording():
    problem = team_problem(1, windows=150)  # Too few to learn the teams from.
    problem.calls = [Call(node, node + TEAMS, 9) for node in range(len(problem.sizes) - TEAMS)]
    assert auto.choose(problem) == ("cdsort", cdsort.order(problem, cdsort.Options()))


@pytest.mark.parametrize(
    ("evidence", "choice"),
    [(["calls", "samples"], "cdsort"), (["samples"], "exec-count"), (["runs"], "startup")],
)
def test_auto_without_windows_goes_by_the_kind_of_profile(evidence, choice):
    assert auto.choose(random_problem(3, evidence))[0] == choice


@pytest.mark.parametrize("seed", range(20))
def test_misses_are_those_of_a_plain_simulation(seed, monkeypatch):
    monkeypatch.setattr(prediction, "CHUNK", 50)
    problem = random_problem(seed, count=60)
    trace, entries = Trace.of(problem), 1 + seed % 7
    addresses = list(accumulate(problem.sizes[:-1], initial=4096))
    held, expected = [], []
    for position, node in enumerate(problem.windows.members):
        page = addresses[node] // 4096
        if page not in held:
            expected.append(position)
        held = [page, *(other for other in held if other != page)][:entries]
    assert find_misses(trace, np.array(addresses), entries).tolist() == expected


def test_a_miss_counts_for_its_windows_weight():
    problem = Problem([4096] * 3, windows=windows_of(3, [[0], [0, 1, 2]]))
    problem.windows.weights = array("f", [1, 10])
    assert misses(problem, [[0, 1, 2]]) == 21


@pytest.mark.parametrize("seed", range(20))
def test_saving_counts_the_epochs_that_use_a_page_from_both_sides(seed):
    random = Random(seed)
    sizes = [random.choice([1, 16, 700, 3000, 9000]) for _ in range(12)]
    bits = [random.getrandbits(64) & random.getrandbits(64) * random.randint(0, 1) for _ in sizes]

    def within(nodes, reach):
        starts = accumulate((sizes[node] for node in nodes), initial=0)
        near = [bits[node] for node, start in zip(nodes, starts, strict=False) if start < reach]
        return int(np.bitwise_or.reduce(np.array(near, np.uint64)))

    left, right = range(5, -1, -1), range(6, 12)
    shared = [within(left, reach) & within(right, 4096 - reach) for reach in range(512, 4096, 1024)]
    layout = Layout(list(range(12)), np.array(bits, np.uint64).reshape(-1, 1), np.array(sizes))
    heads, tails = layout.ends(np.array([0, 6, 12]))
    assert saving(tails[:1], heads[1:]).tolist() == [sum(map(int.bit_count, shared))]


def test_the_tour_puts_shuffled_segments_back_in_line():
    """Each segment shares epochs with its two neighbours alone."""
    rows = np.zeros((40, 41), np.uint64)
    for segment in range(40):
        rows[segment, segment : segment + 2] = 2**64 - 1
    chain = Random(0).sample(range(40), 40)
    toured = reorder_segments(chain, rows, np.full(40, 4096))
    assert sorted(toured) == sorted(chain)
    breaks = [np.count_nonzero(abs(np.diff(order)) != 1) for order in (chain, toured)]
    assert breaks[0] > 30
    assert breaks[1] <= 2  # Local moves may stop short of the best tour.


@pytest.mark.parametrize(("size", "together"), [(64, True), (4096, False)])
def test_partners_become_neighbours_if_that_is_a_short_way(size, together):
    """Nodes n and n + 5 run in the same windows."""
    contents = [[n, n + 5] * 100 for n in Random(0).choices(range(5), k=100)]
    problem = Problem([size] * 10, windows=windows_of(10, contents))
    chain = share_lines(list(range(10)), problem.sizes, Trace.of(problem))
    assert sorted(chain) == list(range(10))
    assert [abs(chain.index(n) - chain.index(n + 5)) == 1 for n in range(5)] == [together] * 5


def test_a_long_trace_is_sampled_by_weight():
    half = 64 * 4 * MAX_WORDS
    problem = Problem([4096] * 4, windows=windows_of(4, [[0, 1]] * half + [[2, 3]] * half))
    problem.windows.weights = array("f", [1] * half + [3] * half)
    trace = Trace.of(problem)
    rows = find_epochs(trace, 4, np.arange(len(trace.sites)), step=2, span=1)
    assert (count_epochs(rows) / (64 * MAX_WORDS)).tolist() == [0.25, 0.25, 0.75, 0.75]


def test_epochs_are_counted_alike_on_numpy_1(monkeypatch):
    words = np.random.default_rng(0).integers(0, 2**64, (50, MAX_WORDS), np.uint64)
    words[0], words[1] = 0, 2**64 - 1
    expected = [sum(word.bit_count() for word in row) for row in words.tolist()]
    assert count_epochs(words).tolist() == expected
    monkeypatch.delattr(np, "bitwise_count", raising=False)
    assert count_epochs(words).tolist() == expected
