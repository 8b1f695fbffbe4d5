"""Adds up a profile as its file streams past."""

from collections import defaultdict

from linkorder.profile.model import Call, FunctionId, Profile

UNNAMED = -1
"""In place of the number of a function that the profile doesn't name."""


class Tally:
    def __init__(self) -> None:
        self.numbers: dict[FunctionId, int] = {}
        self.samples: defaultdict[int, int] = defaultdict(int)
        self.calls: defaultdict[tuple[int, int], int] = defaultdict(int)

    def number(self, function: FunctionId) -> int:
        return self.numbers.setdefault(function, len(self.numbers))

    def count_all_as_run(self) -> None:
        """For tools that name a caller without counting its own runs."""
        for function in self.numbers.values():
            self.samples[function] = self.samples[function] or 1

    def profile(self) -> Profile:
        count = len(self.numbers) if self.samples else 0
        return Profile(
            functions=list(self.numbers),
            samples=[self.samples.get(function, 0) for function in range(count)],
            calls=[Call(*pair, weight) for pair, weight in self.calls.items()],
        )
