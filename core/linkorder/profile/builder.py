"""Adds up a profile's counts while its file is read, so that memory doesn't grow with the file."""

from collections import defaultdict

from linkorder.profile.model import Call, FunctionId, Profile

UNNAMED = -1
"""Readers use this as the number of any code that the profile has no name for."""


class ProfileBuilder:
    def __init__(self) -> None:
        self.numbers: dict[FunctionId, int] = {}
        self.samples: defaultdict[int, int] = defaultdict(int)
        self.calls: defaultdict[tuple[int, int], int] = defaultdict(int)

    def number(self, function: FunctionId) -> int:
        """The function's index in the profile. A new function is added."""
        return self.numbers.setdefault(function, len(self.numbers))

    def count_all_as_run(self) -> None:
        """Gives every function at least one sample, for tools that list callers with no count."""
        for function in self.numbers.values():
            self.samples[function] = self.samples[function] or 1

    def build(self) -> Profile:
        count = len(self.numbers) if self.samples else 0
        return Profile(
            functions=list(self.numbers),
            samples=[self.samples.get(function, 0) for function in range(count)],
            calls=[Call(*pair, weight) for pair, weight in self.calls.items()],
        )
