"""An order as text, for linkers, BOLT and scripts."""

import json
from collections.abc import Callable, Iterable

from linkorder.algorithms.problem import Clusters
from linkorder.errors import UsageError
from linkorder.link.backends.gnu_ld import script
from linkorder.ordering.binding import Binding
from linkorder.program.model import InputSection

JSON_VERSION = 1


def _name(binding: Binding, unit: InputSection) -> str:
    return binding.program.functions_in(unit)[0].name


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in dict.fromkeys(lines) if "\n" not in line)


def _units_with_sections(binding: Binding, clusters: Clusters) -> list[InputSection]:
    units = binding.sections_of(clusters)
    if not all(unit.name for unit in units):
        raise UsageError("a linked binary doesn't show its input sections; give the objects")
    return units


def _symbols(binding: Binding, clusters: Clusters) -> str:
    return _lines(_name(binding, unit) for unit in binding.sections_of(clusters))


def _sections(binding: Binding, clusters: Clusters) -> str:
    return _lines(unit.name for unit in _units_with_sections(binding, clusters))


def _script(binding: Binding, clusters: Clusters) -> str:
    return script(_units_with_sections(binding, clusters), binding.program)


def _json(binding: Binding, clusters: Clusters) -> str:
    order = [
        {
            "symbols": [function.name for function in binding.program.functions_in(unit)],
            "section": unit.name or None,
            "object": unit.source,
            "size": unit.size,
            "cluster": number,
        }
        for number, cluster in enumerate(clusters)
        for unit in binding.sections_of([cluster])
    ]
    return json.dumps({"version": JSON_VERSION, "order": order}, indent=1) + "\n"


def _call_graph(binding: Binding, clusters: Clusters) -> str:
    binding.problem.require("calls")
    names = [_name(binding, node[0]) for node in binding.nodes]
    return "".join(f"{names[a]} {names[b]} {weight}\n" for a, b, weight in binding.problem.calls)


FORMATS: dict[str, Callable[[Binding, Clusters], str]] = {
    "symbols": _symbols,
    "sections": _sections,
    "script": _script,
    "json": _json,
    "call-graph": _call_graph,
}
