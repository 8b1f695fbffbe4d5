"""Keeps a target's last order, for links that need a new plan but pose the same problem."""

import json
from contextlib import suppress
from pathlib import Path

from linkorder import __version__
from linkorder.algorithms.problem import Clusters
from linkorder.config import Settings
from linkorder.link.cache.fingerprint import digest
from linkorder.ordering.binding import Binding
from linkorder.ordering.compute import MANY_NODES, compute_order, problem_for
from linkorder.support.files import write_atomically

ORDER_FILE = "order.json"


def cached_order(binding: Binding, settings: Settings, folder: Path) -> tuple[str, Clusters]:
    if len(binding.nodes) < MANY_NODES:
        return compute_order(binding, settings.algorithm, settings.options)
    import pickle  # Only to digest the problem: nothing is ever unpickled.

    problem = problem_for(binding, settings.algorithm)
    key = digest([pickle.dumps((__version__, settings.algorithm, settings.options, problem))])
    path = folder / ORDER_FILE
    with suppress(OSError, ValueError, KeyError):
        algorithm, clusters = json.loads(path.read_bytes())[key]
        return algorithm, clusters
    algorithm, clusters = compute_order(binding, settings.algorithm, settings.options)
    write_atomically(path, json.dumps({key: [algorithm, clusters]}, default=int))
    return algorithm, clusters
