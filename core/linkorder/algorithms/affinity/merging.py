"""Merges nodes into one chain, always joining those that run in the most alike epochs.

Merges happen in rounds, many at a time, so that NumPy does the arithmetic. While there are many
clusters, only those that follow each other in the trace or sort side by side are compared. The last
few thousand hold the code that matters most, and there every pair is.
"""

import numpy as np

from linkorder.algorithms.affinity.epochs import EpochSets, as_integers, count_epochs
from linkorder.algorithms.affinity.page_sharing import Layout, saving
from linkorder.algorithms.prediction import CHUNK, Floats, Integers, Trace
from linkorder.support.sizes import PAGE_SIZE

_SHARE_A_ROUND = 0.1
_SORTED_NEIGHBOURS = 2
_TURNS = ((False, False), (False, True), (True, False), (True, True))
_BATCH = 1024  # Rows that stay in the processor's cache.


def merge_into_chain(
    nodes: list[int], epochs: EpochSets, sizes: Integers, trace: Trace, all_pairs: int
) -> list[int]:
    """Returns `nodes` in a better order. Their own order breaks ties; those in no epoch go last."""
    clusters = _Clusters(nodes, epochs, sizes)
    if len(clusters.chains) > all_pairs:
        _merge_neighbours(clusters, trace, all_pairs)
    _merge_all(clusters)
    return [node for chain in clusters.chains for node in chain] + clusters.idle


class _Clusters:
    def __init__(self, nodes: list[int], epochs: EpochSets, sizes: Integers) -> None:
        self._node_epochs, self._sizes = epochs, sizes
        self.node_count = len(sizes)
        # Nodes with the same epochs cost nothing to merge, so they start as one cluster.
        equal: dict[int, list[int]] = {}
        for node, key in zip(nodes, as_integers(epochs[nodes]), strict=True):
            equal.setdefault(key, []).append(node)
        self.idle = equal.pop(0, [])
        self.chains = list(equal.values())
        """Each cluster's nodes. A cluster that was merged into another is empty."""
        self.epochs = epochs[[chain[0] for chain in self.chains]]
        self._counts = count_epochs(self.epochs)
        # Only part of a large function runs, and only its ends share a page with others, so it
        # counts as size ** 0.75. Unlike a power, square roots are the same on every processor.
        roots = np.sqrt(np.clip(sizes, 1, PAGE_SIZE))
        bulk = np.rint(roots * np.sqrt(roots)).tolist()
        self._bulk = np.array([sum(bulk[node] for node in chain) for chain in self.chains])

    def added_cost(self, first: Integers | int, second: Integers | slice) -> Floats:
        """What merging `first` and `second`, pair by pair, would add to the total cost."""
        both = count_epochs(self.epochs[second] | self.epochs[first])
        cost: Floats = (both - self._counts[first]) * self._bulk[first]
        cost += (both - self._counts[second]) * self._bulk[second]
        return cost

    def merge_cheapest(
        self, first: Integers, second: Integers, costs: Floats, alive: int
    ) -> tuple[Integers, Integers]:
        """Merges the cheapest of the proposed pairs, with each cluster in one merge at most.

        Returns the clusters that grew, and those that they took in.
        """
        cheapest = np.argsort(costs, kind="stable")[: max(1, int(alive * _SHARE_A_ROUND))]
        used: set[int] = set()
        pairs = []
        for pair in zip(first[cheapest].tolist(), second[cheapest].tolist(), strict=True):
            if used.isdisjoint(pair):
                used.update(pair)
                pairs.append(sorted(pair))
        self._join([self.chains[cluster] for pair in pairs for cluster in pair])
        grown, gone = np.array(pairs).T
        self.epochs[grown] |= self.epochs[gone]
        self._bulk[grown] += self._bulk[gone]
        self._counts[grown] = count_epochs(self.epochs[grown])
        return grown, gone

    def drop_empty(self) -> Integers:
        """Numbers the remaining clusters afresh, and returns their old numbers."""
        kept = np.flatnonzero(list(map(bool, self.chains)))
        self.chains = list(filter(None, self.chains))
        self.epochs, self._bulk = self.epochs[kept], self._bulk[kept]
        self._counts = self._counts[kept]
        return kept

    def _join(self, chains: list[list[int]]) -> None:
        """Joins the chains two by two, each turned so that the ends which meet save the most."""
        nodes = [node for chain in chains for node in chain]
        cuts = np.cumsum([0, *map(len, chains)])
        heads, tails = Layout(nodes, self._node_epochs, self._sizes).ends(cuts)
        savings = [
            saving((heads if turn_left else tails)[::2], (tails if turn_right else heads)[1::2])
            for turn_left, turn_right in _TURNS
        ]
        for left, right, best in zip(chains[::2], chains[1::2], np.argmax(savings, 0), strict=True):
            turn_left, turn_right = _TURNS[best]
            if turn_left:
                left.reverse()
            left += reversed(right) if turn_right else right
            right.clear()


def _merge_neighbours(clusters: _Clusters, trace: Trace, until: int) -> None:
    """Merges likely pairs only, until there are no more than `until` clusters."""
    alive = count = len(clusters.chains)
    first, second = _neighbours(clusters, trace)
    costs = np.zeros(len(first))
    stale = np.ones(len(first), np.bool_)
    while alive > until:
        # Only the pairs of clusters that grew in the last round need a new cost.
        new_first, new_second = _distinct_pairs(first[stale], second[stale], count)
        batches = (slice(at, at + _BATCH) for at in range(0, len(new_first), _BATCH))
        new_costs = [clusters.added_cost(new_first[batch], new_second[batch]) for batch in batches]
        first, second = np.append(first[~stale], new_first), np.append(second[~stale], new_second)
        costs = np.concatenate([costs[~stale], *new_costs])
        # Each cluster proposes its cheapest pair.
        best = np.full(count, np.inf)
        np.minimum.at(best, first, costs)
        np.minimum.at(best, second, costs)
        proposed = (costs == best[first]) | (costs == best[second])
        grown, gone = clusters.merge_cheapest(
            first[proposed], second[proposed], costs[proposed], alive
        )
        alive -= len(gone)
        owner = np.arange(count)
        owner[gone] = grown
        first, second = owner[first], owner[second]
        has_grown = np.zeros(count, np.bool_)
        has_grown[grown] = True
        stale = has_grown[first] | has_grown[second]


def _neighbours(clusters: _Clusters, trace: Trace) -> tuple[Integers, Integers]:
    """Pairs of clusters that follow each other in the trace, or that sort close together."""
    cluster_of = np.full(clusters.node_count, -1)
    for cluster, chain in enumerate(clusters.chains):
        cluster_of[chain] = cluster
    site_clusters = cluster_of[trace.site_nodes]
    pairs = []
    for start in range(0, len(trace.sites), CHUNK):
        in_time = site_clusters[trace.sites[start : start + CHUNK + 1]]
        in_time = in_time[in_time >= 0]
        pairs.append(_distinct_pairs(in_time[1:], in_time[:-1], len(clusters.chains)))
    for order in (np.arange(len(clusters.chains)), np.lexsort(clusters.epochs.T)):
        pairs += [(order[gap:], order[:-gap]) for gap in range(1, _SORTED_NEIGHBOURS + 1)]
    first, second = map(np.concatenate, zip(*pairs, strict=True))
    return _distinct_pairs(first, second, len(clusters.chains))


def _distinct_pairs(first: Integers, second: Integers, count: int) -> tuple[Integers, Integers]:
    """Each pair of two different clusters once, with the lower number first."""
    keys = np.sort((np.minimum(first, second) * count + np.maximum(first, second))[first != second])
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], count)


def _merge_all(clusters: _Clusters) -> None:
    """Merges down to one cluster, with a table of the cost of every pair."""
    count = len(clusters.drop_empty())
    costs = np.full((count, count), np.inf, np.float32)
    for row in range(1, count):
        costs[row, :row] = costs[:row, row] = clusters.added_cost(row, slice(row))
    while count > 1:
        rows, partners = np.arange(count), costs.argmin(axis=1)
        grown, _ = clusters.merge_cheapest(rows, partners, costs[rows, partners], count)
        kept = clusters.drop_empty()
        costs, count = costs[kept][:, kept], len(kept)
        for row in np.searchsorted(kept, grown).tolist():
            costs[row] = costs[:, row] = clusters.added_cost(row, slice(count))
            costs[row, row] = np.inf
