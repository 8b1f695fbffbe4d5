"""Makes the report's tables of functions and of clusters."""

from typing import NamedTuple

from linkorder.algorithms.problem import Clusters
from linkorder.elf.functions import Function
from linkorder.errors import LinkOrderError
from linkorder.ordering.binding import Binding
from linkorder.profile.demangle import demangle
from linkorder.program.model import InputSection
from linkorder.program.placement import in_place, start_of
from linkorder.report.figures import Executions, first_calls
from linkorder.report.layout import Layout
from linkorder.report.model import ClusterRow, FunctionRow, Status
from linkorder.report.statistics import layout_detail
from linkorder.support import messages


class KnownOrder(NamedTuple):
    """The order that a layout came from."""

    clusters: Clusters
    placed: set[InputSection]
    """The sections that lie where they should, with any cold code that had to come along."""


def placed_sections(layout: Layout, order: list[InputSection]) -> set[InputSection]:
    """Returns the input sections that the layout has in the sequence that `order` asks for."""
    starts = [start_of(section, layout.program, layout.addresses) for section in order]
    return {order[index] for index in in_place(starts, [section.size for section in order], [])}


def describe_functions(
    binding: Binding, layout: Layout, executions: Executions, order: KnownOrder | None
) -> tuple[list[FunctionRow], list[ClusterRow]]:
    clusters, placed = order or (None, set())
    details = layout_detail(binding.problem, layout.node_starts(binding), clusters)
    cluster_of: dict[InputSection | None, int] = {}
    new_pages: dict[InputSection | None, int] = {}
    for number, detail in enumerate(details):
        for placement in detail.functions:
            sections = binding.nodes[placement.node]
            cluster_of |= dict.fromkeys(sections if clusters else (), number)
            new_pages[sections[0]] = len(placement.new_pages)

    def status_of(is_hot: bool, section: InputSection | None) -> Status:
        if not is_hot:
            return "carried" if section in placed else "cold"
        if section is None or not section.movable:
            return "fixed"
        if clusters is None:
            return "ran"
        if section in placed:
            return "placed"
        return "stayed" if section in cluster_of else "skipped"

    functions = _without_aliases(layout, executions)
    pairs = zip(binding.profile.functions, binding.matches, strict=True)
    gone = [wanted for wanted, found in pairs if not found]
    names = demangled_names([f.name for f in functions] + [wanted.name for wanted in gone])
    first_call: dict[tuple[int, int], int] = {}
    for number, called in enumerate(first_calls(binding), 1):
        for function in called:
            first_call.setdefault((function.address, function.size), number)
    rows = []
    for function, count in functions.items():
        section = binding.program.section_at(function.address)
        row = FunctionRow(
            name=names.get(function.name, function.name),
            symbol=function.name,
            file=function.file,
            status=status_of(count > 0, section),
            size=function.size,
            executions=count,
            address=layout.addresses.get(function),
            cluster=cluster_of.get(section),
            new_pages=new_pages.pop(section, 0),
            address_before=function.address,
            first_call=first_call.get((function.address, function.size)) if count else None,
        )
        rows.append(row)
    rows += [FunctionRow(names.get(f.name, f.name), f.name, f.file, "gone") for f in gone]
    cluster_rows = [
        ClusterRow(detail.functions[0].start, detail.size, len(detail.functions), detail.density)
        for detail in details
    ]
    return rows, cluster_rows if clusters else []


def _without_aliases(layout: Layout, executions: Executions) -> dict[Function, int]:
    """Returns each function once, with its executions: the hot ones by address, then the rest.

    Of several names for the same code, the one that the profile uses most is kept.
    """
    names_of: dict[tuple[int, int], list[Function]] = {}
    for function in layout.program.functions:
        names_of.setdefault((function.address, function.size), []).append(function)
    counts = {}
    for aliases in names_of.values():
        own_counts = [executions.get(alias, 0) for alias in aliases]
        counts[aliases[own_counts.index(max(own_counts))]] = sum(own_counts)
    ordered = sorted(counts, key=lambda f: (not counts[f], layout.addresses.get(f, f.address)))
    return {function: counts[function] for function in ordered}


def demangled_names(symbols: list[str]) -> dict[str, str]:
    """Returns the readable name of each mangled symbol, or nothing if `c++filt` is missing."""
    try:
        return demangle(symbols)
    except LinkOrderError as error:
        messages.warn(f"names stay mangled: {error}")
        return {}
