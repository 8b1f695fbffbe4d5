"""What two neighbouring stretches of code save by sharing a page.

Where the page borders will fall isn't known, so every position is equally likely. The page that
covers a junction then has t bytes from its left and the rest from its right, and it saves one TLB
entry in each epoch that runs code on both sides.
"""

from collections.abc import Iterable
from typing import NamedTuple

from linkorder.support.sizes import PAGE_SIZE

Side = list[tuple[int, int]]
"""The code on one side of a junction: growing distances, each with the epochs of all up to it."""


class PageSharing(NamedTuple):
    # Indexed by node.
    epochs: list[int]
    sizes: list[int]

    def side(self, nodes: Iterable[int]) -> Side:
        """`nodes` start at the junction, and lead away from it."""
        epochs, sizes = self
        side: Side = []
        distance = seen = 0
        for node in nodes:
            if (wider := seen | epochs[node]) != seen:
                side.append((distance, seen := wider))
            distance += sizes[node]
            if distance >= PAGE_SIZE:
                break
        return side


def saving(left: Side, right: Side) -> int:
    """The epochs that use the junction's page from both sides, summed over its positions.

    A position is how far the page reaches to the left. As that grows, the left side's nodes come
    into the page and the right side's drop out, and between such events the count stays the same.
    """
    if not left or not right:
        return 0
    total, position = 0, left[0][0]
    on_left, on_right = 0, len(right) - 1
    while on_right >= 0:
        (_, left_epochs), (right_distance, right_epochs) = left[on_left], right[on_right]
        left_grows = left[on_left + 1][0] if on_left + 1 < len(left) else PAGE_SIZE
        right_shrinks = PAGE_SIZE - right_distance
        if left_grows < right_shrinks:
            event, on_left = left_grows, on_left + 1
        else:
            event, on_right = right_shrinks, on_right - 1
        if event > position:
            total += (left_epochs & right_epochs).bit_count() * (event - position)
            position = event
    return total
