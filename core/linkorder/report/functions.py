"""What became of each function and cluster."""

from linkorder.algorithms.problem import Clusters
from linkorder.elf.functions import Function
from linkorder.errors import LinkOrderError
from linkorder.ordering.binding import Binding
from linkorder.profile.demangle import demangle
from linkorder.program.model import InputSection
from linkorder.program.placement import in_place
from linkorder.report.layout import Layout
from linkorder.report.model import ClusterRow, FunctionRow, Status
from linkorder.report.statistics import layout_detail
from linkorder.support import messages


def placed_units(layout: Layout, order: list[InputSection]) -> set[InputSection]:
    """Those that lie as the order says."""
    starts = [layout.start_of(unit) for unit in order]
    return {order[index] for index in in_place(starts, [unit.size for unit in order], [])}


def describe_functions(
    binding: Binding, layout: Layout, executions: dict[int, int], clusters: Clusters | None
) -> tuple[list[FunctionRow], list[ClusterRow]]:
    """Without `clusters`, nothing is known of the order that the layout came from."""
    details = layout_detail(binding.problem, layout.node_starts(binding), clusters)
    cluster_of: dict[InputSection | None, int] = {}
    new_pages: dict[InputSection | None, int] = {}
    for number, detail in enumerate(details):
        for placement in detail.functions:
            units = binding.nodes[placement.node]
            cluster_of |= dict.fromkeys(units if clusters else (), number)
            new_pages[units[0]] = len(placement.new_pages)
    placed = placed_units(layout, binding.sections_of(clusters or []))

    def status_of(function: Function, unit: InputSection | None) -> Status:
        if function.address not in executions:
            return "carried" if unit in placed else "cold"
        if unit is None or not unit.movable:
            return "fixed"
        if clusters is None:
            return "ran"
        return "placed" if unit in placed else "stayed" if unit in cluster_of else "skipped"

    functions = _one_per_address(binding, layout, executions)
    pairs = zip(binding.profile.functions, binding.matches, strict=True)
    gone = [wanted for wanted, found in pairs if not found]
    names = _readable([f.name for f in functions] + [wanted.name for wanted in gone])
    rows = [
        FunctionRow(
            names.get(f.name, f.name),
            f.name,
            f.file,
            status_of(f, unit),
            f.size,
            executions.get(f.address, 0),
            layout.addresses.get(f.address),
            cluster_of.get(unit),
            new_pages.pop(unit, 0),
        )
        for f in functions
        for unit in [binding.program.section_at(f.address)]
    ]
    rows += [FunctionRow(names.get(f.name, f.name), f.name, f.file, "gone") for f in gone]
    cluster_rows = [
        ClusterRow(detail.functions[0].start, detail.size, len(detail.functions), detail.density)
        for detail in details
    ]
    return rows, cluster_rows if clusters else []


def _one_per_address(
    binding: Binding, layout: Layout, executions: dict[int, int]
) -> list[Function]:
    """Of aliases, the one that the profile names."""
    chosen = {f.address: f for f in binding.program.functions}
    chosen |= {f.address: f for functions in binding.matches for f in functions}
    return sorted(
        chosen.values(),
        key=lambda f: (f.address not in executions, layout.addresses.get(f.address, f.address)),
    )


def _readable(symbols: list[str]) -> dict[str, str]:
    try:
        return demangle(symbols)
    except LinkOrderError as error:
        messages.warn(f"names stay mangled: {error}")
        return {}
