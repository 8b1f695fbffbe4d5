"""Chains of nodes, as linked lists in flat tables, so that a kernel can work on them."""

from collections.abc import Sequence
from typing import NamedTuple

from linkorder.algorithms.kernel import step
from linkorder.algorithms.problem import Clusters

NONE = -1


class Chains(NamedTuple):
    """A chain goes by the number of one of its nodes."""

    # By node.
    chain_of: list[int]
    next_node: list[int]
    address: list[int]
    """Less its chain's `start`, this is the node's offset in the chain."""
    # By chain.
    first: list[int]
    last: list[int]
    length: list[int]
    start: list[int]
    size: list[int]
    weight: list[float]

    @classmethod
    def of_single_nodes(cls, sizes: Sequence[int], weights: Sequence[float]) -> "Chains":
        count = len(sizes)
        nodes = list(range(count))
        return cls(
            chain_of=nodes,
            next_node=[NONE] * count,
            address=[0] * count,
            first=nodes.copy(),
            last=nodes.copy(),
            length=[1] * count,
            start=[0] * count,
            size=list(sizes),
            weight=list(map(float, weights)),
        )

    def by_density(self) -> Clusters:
        """The chains that aren't empty of code, by falling density, then by first node."""
        clusters = []
        for _, node in sorted(
            (-self.weight[chain] / self.size[chain], self.first[chain])
            for chain in set(self.chain_of)
            if self.size[chain]
        ):
            clusters.append([node])
            while (node := self.next_node[node]) != NONE:
                clusters[-1].append(node)
        return clusters


@step
def join(chains: Chains, front: int, back: int) -> int:
    """Put one chain behind another. Only the shorter is walked; the longer's number is returned."""
    if chains.length[front] >= chains.length[back]:
        kept, moved, new_start = front, back, chains.start[front] + chains.size[front]
    else:
        kept, moved, new_start = back, front, chains.start[back] - chains.size[front]
        chains.start[kept] = new_start
    node = chains.first[moved]
    while node != NONE:
        chains.chain_of[node] = kept
        chains.address[node] += new_start - chains.start[moved]
        node = chains.next_node[node]
    chains.next_node[chains.last[front]] = chains.first[back]
    chains.first[kept], chains.last[kept] = chains.first[front], chains.last[back]
    chains.length[kept] += chains.length[moved]
    chains.size[kept] += chains.size[moved]
    chains.weight[kept] += chains.weight[moved]
    return kept
