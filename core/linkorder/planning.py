"""Plans an ordered link, and checks the binary that comes of it."""

import shutil
from pathlib import Path

from linkorder.config import Settings
from linkorder.errors import LinkOrderError
from linkorder.linkers import backend_for
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.survey import Survey
from linkorder.messages import count
from linkorder.objects import container_of
from linkorder.ordering import SECTIONS, Evidence, compute_order
from linkorder.plan import Plan, stamps_of
from linkorder.profile.names import is_demangled, stem
from linkorder.program import Program, Unit
from linkorder.state import Outcome
from linkorder.verify import count_in_order, count_pages, locate, marker_of

MAX_MISPLACED_SHARE = 0.05


def make_plan(
    command: LinkCommand, survey: Survey, evidence: Evidence, settings: Settings, folder: Path
) -> Plan:
    """`folder` takes the files that the plan's command reads."""
    program, binding = survey.program, evidence.binding
    algorithm, clusters = compute_order(binding, settings.algorithm, settings.options)
    shutil.rmtree(folder / "copies", ignore_errors=True)
    order = binding.units_of(clusters)
    arrangement = backend_for(survey.linker)(command, order, program, folder)
    if order and not arrangement.placed:
        raise LinkOrderError(f"{survey.linker} can't move any of the profiled code")

    markers = [marker_of(program.functions_in(unit)[0]) for unit in arrangement.placed]
    names = [function.name for function in binding.profile.functions]
    names += [marker[0] for marker in markers]
    watched = [*arrangement.copies, *arrangement.copies.values()]
    if evidence.source == SECTIONS:
        watched += filter(None, map(container_of, program.sources))
    placed = set(arrangement.placed)
    hot = {f.address: f for functions in binding.matches for f in functions}
    outcome = Outcome(
        ordered=True,
        algorithm=algorithm,
        linker=survey.linker,
        source=evidence.source,
        functions_placed=sum(program.unit_at(address) in placed for address in hot),
        pages_before=count_pages((f.address, f.size) for f in hot.values()),
        match_share=evidence.match_share,
        warnings=evidence.warnings + _coarse_code(arrangement.placed, program),
    )
    return Plan(
        key="",
        command=list(arrangement.command.words if order else command.words),
        copies=arrangement.copies,
        stamps=stamps_of(watched),
        stems=None if any(map(is_demangled, names)) else sorted(set(map(stem, names))),
        markers=markers,
        outcome=outcome,
    )


def check_plan(plan: Plan, evidence: Evidence, binary: Path) -> None:
    """Checks that the order took effect, and completes the plan with what the binary shows."""
    functions = plan.functions_in(binary)
    misplaced = len(plan.markers) - count_in_order(locate(plan.markers, functions))
    if misplaced > MAX_MISPLACED_SHARE * len(plan.markers):
        raise LinkOrderError(
            f"the order had no full effect: {plan.outcome.linker} put {misplaced:,} "
            f"of {count(len(plan.markers), 'section')} elsewhere"
        )
    hot = [marker_of(function) for found in evidence.binding.matches for function in found]
    addresses = zip(locate(hot, functions), hot, strict=True)
    plan.outcome.pages_after = count_pages((at, f[2]) for at, f in addresses if at is not None)
    plan.outcome.functions_placed -= misplaced
    plan.layout = plan.layout_of(functions)


def _coarse_code(placed: list[Unit], program: Program) -> list[str]:
    """Objects without function sections move whole. Only the toolchain's own go unmentioned."""
    sources = [
        unit.source
        for unit in placed
        if unit.section == ".text"
        and not Path(unit.source).name.startswith(("crt", "Scrt", "rcrt", "libc.a(", "libgcc"))
        and len({function.address for function in program.functions_in(unit)}) > 1
    ]
    if not sources:
        return []
    return [
        f"{count(len(sources), 'object')} moved whole, for want of -ffunction-sections, "
        f"such as {Path(sources[0]).name}"
    ]
