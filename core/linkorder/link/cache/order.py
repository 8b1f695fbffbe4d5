"""Keeps a target's last order, for a full link that poses the algorithm the same problem."""

from pathlib import Path

from linkorder import __version__
from linkorder.algorithms import BUILT_IN
from linkorder.algorithms.problem import Clusters
from linkorder.config import Settings
from linkorder.link.cache.fingerprint import digest
from linkorder.ordering.binding import Binding
from linkorder.ordering.compute import MANY_NODES, compute_order, problem_for
from linkorder.support.state import read_state, write_state

ORDER_FILE = "order.json"


def cached_order(binding: Binding, settings: Settings, folder: Path) -> tuple[str, Clusters]:
    """Returns what `compute_order` does."""
    # A plug-in's code may change without our knowing.
    if len(binding.nodes) < MANY_NODES or settings.algorithm not in BUILT_IN:
        return compute_order(binding, settings.algorithm, settings.options)
    import pickle  # Only to digest the problem: nothing is ever unpickled.

    problem = problem_for(binding, settings.algorithm)
    key = digest([pickle.dumps((settings.algorithm, settings.options, problem))])
    saved = read_state(folder / ORDER_FILE, __version__)
    if saved and saved["key"] == key:
        return saved["algorithm"], saved["clusters"]
    algorithm, clusters = compute_order(binding, settings.algorithm, settings.options)
    clusters = [list(map(int, cluster)) for cluster in clusters]
    fields = {"key": key, "algorithm": algorithm, "clusters": clusters}
    write_state(folder / ORDER_FILE, __version__, fields)
    return algorithm, clusters
