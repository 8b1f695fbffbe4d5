"""Seeded problems that keep to the contract of `Problem`."""

from array import array
from itertools import accumulate
from random import Random

from linkorder.algorithms.problem import Problem
from linkorder.profile.model import Call, Windows

EVIDENCE = ("calls", "samples", "runs", "windows")


def windows_of(count, contents):
    return Windows(
        site_functions=array("I", range(count)),
        site_offsets=array("I", [0] * count),
        members=array("I", [node for window in contents for node in window]),
        starts=array("I", accumulate(map(len, contents), initial=0)),
        weights=array("f", [1] * len(contents)),
        continues=array("B", [index > 0 for index in range(len(contents))]),
    )


def random_problem(seed, evidence=EVIDENCE, count=None):
    """Every node has code, and each kind of evidence shows that every node ran."""
    random = Random(seed)
    count = count or random.choice([1, 2, 3, random.randint(4, 60)])
    sizes = random.choice([[16], range(1, 3000), [1, 64, 5000, 600_000, 2_000_000]])
    weights = random.choice([[1], [1, 2, 10], range(1, 10**6), [1, 2**64 - 1]])
    problem = Problem([random.choice(sizes) for _ in range(count)])

    def groups(most):
        found = [random.sample(range(count), random.randint(1, count)) for _ in range(most)]
        found[-1] += sorted(set(range(count)).difference(*found))
        return found

    if "calls" in evidence:
        pairs = [(random.randint(0, node), node) for node in range(count)]
        pairs += [(random.randrange(count), random.randrange(count)) for _ in range(count)]
        problem.calls = [Call(*pair, random.choice(weights)) for pair in dict.fromkeys(pairs)]
    if "samples" in evidence:
        problem.samples = [random.choice(weights) for _ in range(count)]
    if "runs" in evidence:
        problem.runs = groups(random.randint(1, 5))
    if "windows" in evidence:
        problem.windows = windows_of(count, groups(random.randint(1, 12)))
    return problem
