"""auto: the order that the profile says is best.

With windows, the candidates are scored by replaying windows that `affinity` hasn't seen, and the
linker's own order takes part. Without, there is nothing to replay, and the kind of profile decides.
"""

from linkorder import algorithms
from linkorder.algorithms.problem import Algorithm, Clusters, Problem

FITS_IN_CACHE = 32 << 10
"""Hot code up to this size misses only when first touched, and `startup` is best for that."""

_STRETCHES = 256
_HELD_BACK_EVERY = 8
_TRIAL_PAIRS = 500
_CLEARLY_BETTER = 0.8


def choose(problem: Problem) -> tuple[str, Clusters]:
    if problem.windows and sum(problem.sizes) > FITS_IN_CACHE:
        return _best_on_held_back_windows(problem)
    if problem.windows or not (problem.calls or problem.samples):
        name = "startup"
    else:
        name = "cdsort" if problem.calls else "exec-count"
    return name, _run(name, problem)


def _run(name: str, problem: Problem) -> Clusters:
    algorithm = algorithms.load(name)
    return algorithm.order(problem, algorithm.options())


def _best_on_held_back_windows(problem: Problem) -> tuple[str, Clusters]:
    import numpy as np

    from linkorder.algorithms.affinity import Options, order_by_trace
    from linkorder.algorithms.prediction import Trace, addresses_of, predicted_misses

    trace, count = Trace.of(problem), len(problem.windows)
    stretch = np.arange(count) * min(_STRETCHES, count) // count
    is_held_back = stretch % _HELD_BACK_EVERY == _HELD_BACK_EVERY // 2
    held_back = trace.only(is_held_back)
    orders = {"startup": _run("startup", problem)}
    if problem.calls:
        orders["cdsort"] = _run("cdsort", problem)
    if problem.addresses:
        orders["none"] = []
    trial = order_by_trace(
        problem, trace.only(~is_held_back), Options(all_pairs=_TRIAL_PAIRS, tours=0)
    )

    def misses(clusters: Clusters) -> int:
        order = [node for cluster in clusters for node in cluster]
        return predicted_misses(held_back, addresses_of(problem, order))

    scores = {name: misses(clusters) for name, clusters in orders.items()}
    rival = min(scores, key=scores.__getitem__)
    # The trial has seen less than its rivals, whose calls and first calls cover every window.
    if scores[rival] < _CLEARLY_BETTER * misses(trial):
        return rival, orders[rival]
    return "affinity", order_by_trace(problem, trace, Options())


ALGORITHM = Algorithm("The best order for the profile.", lambda problem, _: choose(problem)[1])
