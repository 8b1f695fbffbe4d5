"""Adds up a profile as its file streams past."""

from collections import defaultdict

from linkorder.profile.model import Call, FunctionId, Profile


class Tally:
    def __init__(self) -> None:
        self.numbers: dict[FunctionId, int] = {}
        self.samples: defaultdict[int, int] = defaultdict(int)
        self.calls: defaultdict[tuple[int, int], int] = defaultdict(int)

    def number(self, function: FunctionId) -> int:
        return self.numbers.setdefault(function, len(self.numbers))

    def profile(self) -> Profile:
        count = len(self.numbers) if self.samples else 0
        return Profile(
            functions=list(self.numbers),
            samples=[self.samples.get(function, 0) for function in range(count)],
            calls=[Call(*pair, weight) for pair, weight in self.calls.items()],
        )
