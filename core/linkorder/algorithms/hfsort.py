"""hfsort, or call-chain clustering (C3): each function goes behind its most frequent caller.

Goal
    Hot callers and callees on the same page, with the densest code first.

Definitions
    weight   A function's samples or, in a profile without any, the calls to it.
    cluster  A sequence of functions that will be laid out together.
    density  Weight divided by size.

Steps
    1. Start with each function as a cluster, and visit the functions by falling density.
    2. Append the function's cluster to that of its most frequent caller. Don't, if that caller
       accounts for too little of its weight, or the result would be too large or too sparse.
    3. Lay the clusters out by falling density.

From a call graph alone the layout equals lld's. With samples it follows BOLT. See Ottoni and Maher,
"Optimizing Function Placement for Large-Scale Data-Center Applications" (CGO 2017).
"""

from dataclasses import dataclass

from linkorder.algorithms.call_graph.chains import NONE, Chains, join
from linkorder.algorithms.graph import (
    incoming_weights,
    max_cluster_size_setting,
    nodes_seen_running,
    samples_as_calls,
)
from linkorder.algorithms.problem import Algorithm, Clusters, Problem
from linkorder.fields import setting


@dataclass(frozen=True)
class Options:
    max_cluster_size: int = max_cluster_size_setting()
    min_caller_percent: int = setting(
        10,
        "A function joins its caller only if that accounts for this percentage of its weight.",
        minimum=0,
        maximum=100,
    )
    max_density_drop: float = setting(
        8.0, "A merge may divide the density of the caller's cluster by at most this.", minimum=1
    )
    use_samples: bool = setting(True, "Weigh functions by their own samples, if there are any.")


def order(problem: Problem, options: Options) -> Clusters:
    problem.require("calls")
    sampled = options.use_samples and any(problem.samples)
    weights = samples_as_calls(problem) if sampled else incoming_weights(problem)
    caller_of, calls_from_caller = [NONE] * len(weights), [0] * len(weights)
    for caller, callee, weight in problem.calls:
        if weight > calls_from_caller[callee] and caller != callee:
            caller_of[callee], calls_from_caller[callee] = caller, weight

    def follows_caller(node: int) -> bool:
        margin = calls_from_caller[node] * 100 - weights[node] * options.min_caller_percent
        if sampled:
            return margin >= 0 and weights[node] > 0 and weights[caller_of[node]] > 0
        return margin > 0

    chains = Chains.of_single_nodes(problem.sizes, weights)
    chain_of, sizes, chain_weights = chains.chain_of, chains.size, chains.weight
    followers = [node for node in chain_of if caller_of[node] != NONE and follows_caller(node)]
    followers.sort(key=lambda node: -_density(chain_weights[node], sizes[node]))
    for node in followers:
        front, back = chain_of[caller_of[node]], chain_of[node]
        size = sizes[front] + sizes[back]
        if front != back and size <= options.max_cluster_size:
            least = _density(chain_weights[front], sizes[front]) / options.max_density_drop
            if _density(chain_weights[front] + chain_weights[back], size) >= least:
                join(chains, front, back)
    clusters = chains.by_density()
    if sampled:
        return [cluster for cluster in clusters if weights[cluster[0]]]
    # lld places the ends of a call even if its weight is zero.
    known = {node for caller, callee, _ in problem.calls for node in (caller, callee)}
    known.update(nodes_seen_running(problem))
    return [cluster for cluster in clusters if cluster[0] in known]


def _density(weight: float, size: int) -> float:
    return weight / size if size else 0.0


ALGORITHM = Algorithm("Call-chain clustering (C3), equal to lld's.", order, Options)
