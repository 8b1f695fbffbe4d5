"""An order as text, for linkers, BOLT and scripts."""

import json
from collections.abc import Callable, Iterable

from linkorder.algorithms.problem import Clusters
from linkorder.errors import UsageError
from linkorder.ordering.binding import Binding
from linkorder.program.model import InputSection
from linkorder.program.patterns import ambiguous_sections, file_pattern, literal

JSON_VERSION = 1


def _name(binding: Binding, section: InputSection) -> str:
    return binding.program.functions_in(section)[0].name


def _lines(lines: Iterable[str]) -> str:
    return "".join(f"{line}\n" for line in dict.fromkeys(lines) if "\n" not in line)


def _named_sections(binding: Binding, clusters: Clusters) -> list[InputSection]:
    sections = binding.sections_of(clusters)
    if not all(section.name for section in sections):
        raise UsageError("a linked binary doesn't show its input sections; give the objects")
    return sections


def _symbols(binding: Binding, clusters: Clusters) -> str:
    return _lines(_name(binding, section) for section in binding.sections_of(clusters))


def _sections(binding: Binding, clusters: Clusters) -> str:
    return _lines(section.name for section in _named_sections(binding, clusters))


def _script(binding: Binding, clusters: Clusters) -> str:
    """A script to give with `-T`, for any linker that knows INSERT."""
    order = _named_sections(binding, clusters)
    files = {s: file_pattern(s.source) for s in ambiguous_sections(order, binding.program)}
    lines = [f"    {files.get(section, '*')}({literal(section.name)})\n" for section in order]
    return f"SECTIONS {{\n  .text.ordered : {{\n{''.join(lines)}  }}\n}} INSERT BEFORE .text;\n"


def _json(binding: Binding, clusters: Clusters) -> str:
    order = [
        {
            "symbols": [function.name for function in binding.program.functions_in(section)],
            "section": section.name or None,
            "object": section.source,
            "size": section.size,
            "cluster": number,
        }
        for number, cluster in enumerate(clusters)
        for section in binding.sections_of([cluster])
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
