import random
from collections import Counter
from itertools import accumulate, permutations

import pytest

from linkorder.blocks import ext_tsp
from linkorder.blocks.ext_tsp import order_blocks


def score(order, sizes, edges):
    """The paper's definition, which shares no code with the search."""
    start = dict(zip(order, accumulate((sizes[b] for b in order), initial=0), strict=False))
    total = 0
    for (source, target), count in edges.items():
        distance = start[target] - start[source] - sizes[source]
        if distance == 0:
            total += count * (1.05 if sum(s == source for s, _ in edges) == 1 else 1)
        else:
            total += 0.1 * count * max(0, 1 - abs(distance) / (1024 if distance > 0 else 640))
    return total


def walked_graph(seed, count, steps=300):
    """Counts from random walks over a graph with branches, joins and loops."""
    chance = random.Random(seed)
    sizes = [chance.choice([2, 5, 12, 30, 80, 300]) for _ in range(count)]
    successors = [
        [chance.randrange(max(1, block - 5), min(count, block + 7)) for _ in range(2)]
        for block in range(count)
    ]
    bias = [chance.choice([0.02, 0.2, 0.5]) for _ in range(count)]
    edges, block = Counter(), 0
    for _ in range(steps):
        target = successors[block][chance.random() < bias[block]]
        edges[block, target] += 1
        block = target if chance.random() > 0.1 else chance.randrange(count)
    return sizes, edges


def test_reaches_the_best_score_on_nearly_all_small_graphs():
    shares = []
    for seed in range(150):
        sizes, edges = walked_graph(seed, 4 + seed % 4)
        best = max(score((0, *rest), sizes, edges) for rest in permutations(range(1, len(sizes))))
        shares.append(score(order_blocks(sizes, edges, 100_000), sizes, edges) / best)
    assert sum(share > 1 - 1e-9 for share in shares) >= 147
    assert min(shares) > 0.99


@pytest.mark.parametrize("count", [1, 2, 3, 40, 200])
def test_more_effort_never_loses_a_block_or_score(count):
    sizes, edges = walked_graph(count, count) if count > 1 else ([4], {})
    orders = [order_blocks(sizes, edges, effort) for effort in (0, 2_000, 100_000)]
    for order in orders:
        assert order[0] == 0
        assert sorted(order) == list(range(count))
    scores = [score(order, sizes, edges) for order in orders]
    assert scores == sorted(scores)


@pytest.mark.parametrize("is_switch", [False, True])
def test_the_work_on_a_huge_function_is_bounded_by_the_effort(monkeypatch, is_switch):
    sizes, edges = walked_graph(0, 10_000, steps=50_000)
    if is_switch:
        edges = {edge: n for n in range(2, 10_000) for edge in ((1, n), (n, 1))} | {(0, 1): 1}
    placed = []
    place = ext_tsp._Search._place
    monkeypatch.setattr(
        ext_tsp._Search, "_place", lambda *given: (placed.append(len(given[2])), place(*given))
    )
    assert sorted(order_blocks(sizes, edges, 300_000)) == list(range(10_000))
    assert 10_000 < sum(placed) < 700_000
