"""What two neighbouring stretches of code save by sharing a page.

Where the page borders will fall isn't known, so every position is equally likely. The page that
covers a junction then has t bytes from its left and the rest from its right, and it saves one TLB
entry in each epoch that runs code on both sides.
"""

import numpy as np

from linkorder.algorithms.affinity.epochs import EpochSets, count_epochs
from linkorder.algorithms.prediction import Floats, Integers
from linkorder.support.sizes import PAGE_SIZE

_REACHES = np.arange(PAGE_SIZE // 8, PAGE_SIZE, PAGE_SIZE // 4)
"""Sample distances from a junction to the page's edge. Reversed, they are the other side's."""


class Layout:
    """A chain with its addresses. Junction i lies just before the chain's node i."""

    def __init__(self, chain: list[int], epochs: EpochSets, sizes: Integers) -> None:
        self.nodes = np.array(chain)
        self.epochs = epochs
        self.addresses = np.append(0, np.cumsum(sizes[self.nodes]))

    def epochs_near(self, junctions: Integers, limits: Integers, direction: int) -> EpochSets:
        """For each junction and each of `_REACHES`, the epochs of the nodes within that reach.

        They are looked for forwards (1) or backwards (-1), but not beyond the junction's limit.
        """
        near = np.zeros((len(junctions), len(_REACHES), self.epochs.shape[1]), np.uint64)
        walkers, at = np.arange(len(junctions)), junctions
        while True:
            distances = abs(self.addresses[at] - self.addresses[junctions[walkers]])
            nearest_reach = np.searchsorted(_REACHES, distances, side="right")
            goes_on = (nearest_reach < len(_REACHES)) & (at != limits[walkers])
            if not goes_on.any():
                break
            walkers, at = walkers[goes_on], at[goes_on] + direction
            passed = self.nodes[at - 1 if direction > 0 else at]
            near[walkers, nearest_reach[goes_on]] |= self.epochs[passed]
        for reach in range(1, len(_REACHES)):
            near[:, reach] |= near[:, reach - 1]
        return near

    def ends(self, cuts: Integers) -> tuple[EpochSets, EpochSets]:
        """`epochs_near` the head, and near the tail, of each piece between two of `cuts`."""
        return self.epochs_near(cuts[:-1], cuts[1:], 1), self.epochs_near(cuts[1:], cuts[:-1], -1)


def saving(one_side: EpochSets, other_side: EpochSets) -> Floats:
    """For each junction, the epochs that use its page from both sides, summed over the samples."""
    savings: Floats = count_epochs(one_side & other_side[:, ::-1]).sum(axis=1)
    return savings
