"""Chains: sequences of nodes that will be laid out next to each other.

They are linked lists in flat tables, which makes a join cheap and lets Numba compile the code.
"""

from collections.abc import Sequence
from typing import NamedTuple

from linkorder.algorithms.call_graph.compiled import compilable
from linkorder.algorithms.problem import Clusters

NONE = -1


class Chains(NamedTuple):
    """All the chains of a problem. A chain's number is that of one of its nodes."""

    # Indexed by node.
    chain_of: list[int]
    next_node: list[int]
    address: list[int]
    """The node's offset in its chain is its `address` minus the chain's `start`."""
    # Indexed by chain.
    first: list[int]
    last: list[int]
    length: list[int]
    start: list[int]
    """It goes down when nodes are put in front, so that the others keep their addresses."""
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
        """The chains that hold any code, by falling density, and then by their first nodes."""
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


@compilable
def join(chains: Chains, front: int, back: int) -> int:
    """Appends `back` to `front`, and returns the new chain's number.

    That is the longer chain's number, so only the nodes of the shorter one need updating.
    """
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
