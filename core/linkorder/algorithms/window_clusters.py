"""Merges nodes into one chain, always joining those that run in the most alike windows.

Merges happen in rounds, many at a time, so that NumPy does the arithmetic. While there are many
clusters, only those that follow each other in the trace or sort side by side are compared. The last
few thousand hold the code that matters most, and there every pair is.
"""

import numpy as np

from linkorder.algorithms.page_sharing import PageSharing, saving
from linkorder.algorithms.prediction import CHUNK, Floats, Integers, Trace
from linkorder.algorithms.window_sets import count_windows
from linkorder.support.sizes import PAGE_SIZE

_SHARE_A_ROUND = 0.1
_SORTED_NEIGHBOURS = 2
_BATCH = 1024  # Rows that stay in the processor's cache.


def chain_of(nodes: list[int], sharing: PageSharing, trace: Trace, all_pairs: int) -> list[int]:
    """`nodes` come in the order that breaks ties. Those in no window go last."""
    clusters = _Clusters(nodes, sharing)
    if len(clusters.chains) > all_pairs:
        _merge_neighbours(clusters, trace, all_pairs)
    _merge_all(clusters)
    return [node for chain in clusters.chains for node in chain] + clusters.idle


class _Clusters:
    def __init__(self, nodes: list[int], sharing: PageSharing) -> None:
        self._sharing = sharing
        self.node_count = len(sharing.rows)
        equal: dict[int, list[int]] = {}
        for node in nodes:
            equal.setdefault(sharing.windows[node], []).append(node)
        self.idle = equal.pop(0, [])
        self.chains = list(equal.values())
        """A cluster that was merged into another is empty."""
        self.bits = sharing.rows[[chain[0] for chain in self.chains]]
        self._windows = count_windows(self.bits)
        # Only part of a large function runs, and only its ends share a page with others. Square
        # roots give size ** 0.75 to the same last bit on every processor.
        roots = np.sqrt(np.clip(sharing.sizes, 1, PAGE_SIZE))
        bulk = np.rint(roots * np.sqrt(roots)).tolist()
        self._bulk = np.array([sum(bulk[node] for node in chain) for chain in self.chains])

    def added_cost(self, first: Integers | int, second: Integers | slice) -> Floats:
        both = count_windows(self.bits[second] | self.bits[first])
        cost: Floats = (both - self._windows[first]) * self._bulk[first]
        cost += (both - self._windows[second]) * self._bulk[second]
        return cost

    def merge_cheapest(
        self, first: Integers, second: Integers, costs: Floats, alive: int
    ) -> tuple[Integers, Integers]:
        """One round over the proposed pairs. Returns the clusters that grew and that went."""
        cheapest = np.argsort(costs, kind="stable")[: max(1, int(alive * _SHARE_A_ROUND))]
        used: set[int] = set()
        pairs = []
        for pair in zip(first[cheapest].tolist(), second[cheapest].tolist(), strict=True):
            if used.isdisjoint(pair):
                used.update(pair)
                pairs.append(sorted(pair))
                self._join(*(self.chains[cluster] for cluster in pairs[-1]))
        grown, gone = np.array(pairs).T
        self.bits[grown] |= self.bits[gone]
        self._bulk[grown] += self._bulk[gone]
        self._windows[grown] = count_windows(self.bits[grown])
        return grown, gone

    def drop_empty(self) -> Integers:
        """Renumbers the clusters, and returns their old numbers."""
        kept = np.flatnonzero(list(map(bool, self.chains)))
        self.chains = list(filter(None, self.chains))
        self.bits, self._bulk = self.bits[kept], self._bulk[kept]
        self._windows = self._windows[kept]
        return kept

    def _join(self, left: list[int], right: list[int]) -> None:
        """Turns the chains so that the ends which meet save the most."""
        side = self._sharing.side
        tails, heads = (side(reversed(left)), side(left)), (side(right), side(reversed(right)))
        turns = ((False, False), (False, True), (True, False), (True, True))
        turn_left, turn_right = max(turns, key=lambda turn: saving(tails[turn[0]], heads[turn[1]]))
        if turn_left:
            left.reverse()
        left += reversed(right) if turn_right else right
        right.clear()


def _merge_neighbours(clusters: _Clusters, trace: Trace, until: int) -> None:
    alive = count = len(clusters.chains)
    first, second = _neighbours(clusters, trace)
    costs = np.zeros(len(first))
    stale = np.ones(len(first), np.bool_)
    while alive > until:
        new_first, new_second = _distinct_pairs(first[stale], second[stale], count)
        batches = (slice(at, at + _BATCH) for at in range(0, len(new_first), _BATCH))
        new_costs = [clusters.added_cost(new_first[batch], new_second[batch]) for batch in batches]
        first, second = np.append(first[~stale], new_first), np.append(second[~stale], new_second)
        costs = np.concatenate([costs[~stale], *new_costs])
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
        stale = np.isin(first, grown, kind="table") | np.isin(second, grown, kind="table")


def _neighbours(clusters: _Clusters, trace: Trace) -> tuple[Integers, Integers]:
    cluster_of = np.full(clusters.node_count, -1)
    for cluster, chain in enumerate(clusters.chains):
        cluster_of[chain] = cluster
    site_clusters = cluster_of[trace.site_nodes]
    pairs = []
    for start in range(0, len(trace.sites), CHUNK):
        in_time = site_clusters[trace.sites[start : start + CHUNK + 1]]
        in_time = in_time[in_time >= 0]
        pairs.append(_distinct_pairs(in_time[1:], in_time[:-1], len(clusters.chains)))
    for order in (np.arange(len(clusters.chains)), np.lexsort(clusters.bits.T)):
        pairs += [(order[gap:], order[:-gap]) for gap in range(1, _SORTED_NEIGHBOURS + 1)]
    first, second = map(np.concatenate, zip(*pairs, strict=True))
    return _distinct_pairs(first, second, len(clusters.chains))


def _distinct_pairs(first: Integers, second: Integers, count: int) -> tuple[Integers, Integers]:
    keys = np.sort((np.minimum(first, second) * count + np.maximum(first, second))[first != second])
    return np.divmod(keys[np.diff(keys, prepend=-1) > 0], count)


def _merge_all(clusters: _Clusters) -> None:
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
