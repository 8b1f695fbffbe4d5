"""auto: the order that the profile says is best.

A recording gets `affinity`, unless `startup` or `cdsort` has clearly fewer predicted misses, as can
happen when the recording is short. Any other profile has no windows to predict misses from, so the
kind of evidence in it decides.

The choice depends on nothing but the problem, so a relink can tell whether it still holds.
"""

from linkorder import algorithms
from linkorder.algorithms.problem import Algorithm, Clusters, Problem

FITS_IN_CACHE = 32 << 10
"""Hot code up to this size misses only when first touched, and `startup` is best for that."""

_STRETCHES = 256
_TEST_EVERY = 8
"""The recording is cut into stretches, and every eighth is used to test the orders."""
_AMPLE_SITES_PER_NODE = 100
_TRIAL_PAIRS = 500
_CLEARLY_BETTER = 0.8
_BEST_OF_CDSORT_OVER_HFSORT = 0.6
"""We assume that `cdsort` has at least this share of the misses of `hfsort`, and skip it if even
that would lose."""


def choose(problem: Problem) -> tuple[str, Clusters]:
    """The name of the chosen algorithm, and its order."""
    if problem.windows and sum(problem.sizes) > FITS_IN_CACHE:
        return _choose_by_predicted_misses(problem)
    if problem.windows or not (problem.calls or problem.samples):
        name = "startup"
    else:
        name = "cdsort" if problem.calls else "exec-count"
    return name, _run(name, problem)


def _run(name: str, problem: Problem) -> Clusters:
    algorithm = algorithms.load(name)
    return algorithm.order(problem, algorithm.options())


def _choose_by_predicted_misses(problem: Problem) -> tuple[str, Clusters]:
    import numpy as np

    from linkorder.algorithms.affinity import Options, order_by_trace
    from linkorder.algorithms.prediction import Trace, addresses_of, predicted_misses

    trace, count = Trace.of(problem), len(problem.windows)
    stretch = np.arange(count) * min(_STRETCHES, count) // count
    is_for_test = stretch % _TEST_EVERY == _TEST_EVERY // 2
    test_trace = trace.only(is_for_test)

    def misses(clusters: Clusters) -> int:
        order = [node for cluster in clusters for node in cluster]
        return predicted_misses(test_trace, addresses_of(problem, order))

    # From a short recording, `affinity` may learn windows that will never come again. Then it is
    # judged by a quick trial order that hasn't seen the test windows.
    affinity = judged = order_by_trace(problem, trace, Options())
    if len(trace.sites) < _AMPLE_SITES_PER_NODE * len(problem.sizes):
        quick = Options(all_pairs=_TRIAL_PAIRS, tours=0)
        judged = order_by_trace(problem, trace.only(~is_for_test), quick)
    # The rivals' calls and first calls cover the test windows too, so they need a clear lead.
    to_beat = _CLEARLY_BETTER * misses(judged)

    rivals = {"startup": _run("startup", problem)}
    # `hfsort` takes a thirtieth of the time of `cdsort`, and shows whether that has a chance.
    if problem.calls and _BEST_OF_CDSORT_OVER_HFSORT * misses(_run("hfsort", problem)) < to_beat:
        rivals["cdsort"] = _run("cdsort", problem)
    scores = {name: misses(clusters) for name, clusters in rivals.items()}
    best = min(scores, key=scores.__getitem__)
    return (best, rivals[best]) if scores[best] < to_beat else ("affinity", affinity)


ALGORITHM = Algorithm("The best order for the profile.", lambda problem, _: choose(problem)[1])
