"""What two neighbouring stretches of code save by sharing a page.

Where the page borders will fall isn't known, so every position is equally likely. The page that
covers a junction then has t bytes from its left and the rest from its right, and it saves one TLB
entry in each window that runs code on both sides.
"""

from collections.abc import Iterable

from linkorder.algorithms.window_sets import Rows, as_integers
from linkorder.support.sizes import PAGE_SIZE

Side = list[tuple[int, int]]
"""Away from a junction: distances, each with the windows of all the code up to there."""


class PageSharing:
    def __init__(self, rows: Rows, sizes: list[int]) -> None:
        self.windows = as_integers(rows)
        self.rows, self.words, self.sizes = rows, rows.shape[1], sizes

    def side(self, nodes: Iterable[int]) -> Side:
        """`nodes` lead away from the junction."""
        side: Side = []
        distance = seen = 0
        for node in nodes:
            if (wider := seen | self.windows[node]) != seen:
                side.append((distance, seen := wider))
            distance += self.sizes[node]
            if distance >= PAGE_SIZE:
                break
        return side


def saving(left: Side, right: Side) -> int:
    """Windows that share the junction's page, summed over every position of that page."""
    total = start = 0
    near, far = 0, len(right) - 1
    while left and far >= 0:
        left_grows = left[near + 1][0] if near + 1 < len(left) else PAGE_SIZE
        right_shrinks = PAGE_SIZE - right[far][0]
        end = min(left_grows, right_shrinks)
        start = max(start, left[0][0])
        if end > start:
            total += (left[near][1] & right[far][1]).bit_count() * (end - start)
        start = end
        if left_grows < right_shrinks:
            near += 1
        else:
            far -= 1
    return total
