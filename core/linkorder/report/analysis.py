"""Makes the report for each target of a build, or for any binary and profile."""

import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from linkorder.config import Settings
from linkorder.errors import LinkOrderError
from linkorder.link.cache.order import ORDER_FILE, cached_order
from linkorder.link.history import LastLink, Outcome
from linkorder.link.replay import evidence_of, replay_probe, safe_order
from linkorder.link.status import status_of, symbols_of
from linkorder.ordering.compute import compute_order
from linkorder.ordering.evidence import Evidence, gather_evidence
from linkorder.program.model import program_of_binary
from linkorder.recorder.provenance import changed_commands
from linkorder.report import figures
from linkorder.report.functions import KnownOrder, describe_functions, placed_sections
from linkorder.report.layout import Layout
from linkorder.report.model import Freshness, TargetReport
from linkorder.report.targets import choose_targets, unlinked_entries
from linkorder.report.wheel import Wheel
from linkorder.support import messages

_OUT_OF_DATE = "the profile, the settings or the objects have changed since the link; build again"


def report_build(
    build: Path, names: Sequence[str] = (), wheel: Path | None = None
) -> list[TargetReport]:
    """Reports on the named targets, or else on all that don't have `algorithm: none`.

    With `wheel`, a target counts as ordered only if the wheel has the build's ordered link.
    """
    packed = Wheel(wheel, build) if wheel else None
    targets = choose_targets(build, names)
    shipped = packed.shipped(targets) if packed and not names else targets
    reports = [_report_target(link, settings, packed) for link, settings in shipped]
    unlinked = [] if names else unlinked_entries([link for link, _ in targets])
    problem = "not ordered: the build linked no target for this entry"
    return reports + [TargetReport(entry, "", problem=problem) for entry in unlinked]


def report_binary(
    binary: Path, profiles: Sequence[Path], order: Path | None = None
) -> TargetReport:
    """Reports on a binary as it is linked, and as it would be under an order list."""
    report = TargetReport(binary.name, str(binary.absolute()))
    with messages.progress(f"studying {binary.name}"):
        program = program_of_binary(binary)
        evidence = gather_evidence(program, profiles, binary)
        if order is None:
            return _with_figures(report, evidence, None, Layout.as_linked(program), None)
        listed = gather_evidence(program, [order], binary)
        evidence.warnings += listed.warnings
        sections = listed.binding.sections_of(compute_order(listed.binding, "user", {})[1])
        # The list was matched on its own, so its sections are looked up among the profile's nodes.
        node_of = {}
        for node, members in enumerate(evidence.binding.nodes):
            node_of.update(dict.fromkeys(members, node))
        nodes = list(dict.fromkeys(node_of[one] for one in sections if one in node_of))
        report = replace(report, ordered=True, algorithm=order.name)
        after = Layout.of_order(program, sections)
        known_order = KnownOrder([nodes], set(sections))
        return _with_figures(report, evidence, Layout.as_linked(program), after, known_order)


def _report_target(link: LastLink, settings: Settings, wheel: Wheel | None) -> TargetReport:
    status = status_of(link)
    if wheel and status.ordered and (problem := wheel.problem_with(link)):
        status = Outcome(reason=problem)
    report = TargetReport(link.target, link.output, status.ordered, status.algorithm, status.linker)
    if not status.ordered:
        return replace(report, problem=status.summary())
    try:
        with messages.progress(link.target), tempfile.TemporaryDirectory() as scratch:
            return _compare_with_plain_link(report, link, settings, Path(scratch))
    except LinkOrderError as error:
        return replace(report, problem=f"ordered, but that link can't be repeated: {error}")


def _compare_with_plain_link(
    report: TargetReport, link: LastLink, settings: Settings, scratch: Path
) -> TargetReport:
    """The build keeps no plain binary, so the plain link is repeated in `scratch`."""
    with messages.progress("linking without an order"):
        probe = replay_probe(link, scratch / "plain" / Path(link.output).name)
    with messages.progress("reading the profile"):
        evidence = evidence_of(link, probe)
        evidence.warnings += changed_commands(settings)
        # A report writes nothing in the build, so it works on a copy of the link's cached order.
        if (link.state_folder / ORDER_FILE).exists():
            shutil.copy(link.state_folder / ORDER_FILE, scratch)
        _, clusters = cached_order(evidence.binding, settings, scratch)
    with messages.progress("comparing the layouts"):
        order = safe_order(link, probe, evidence.binding.sections_of(clusters))
        after = Layout.of_binary(probe.program, symbols_of(link), order)
        placed = placed_sections(after, order)
        misplaced = set(order).intersection(evidence.binding.sections_of(clusters)) - placed
        # More misplaced code than the link saw means that it followed another order than this.
        is_current = len(misplaced) <= link.outcome.functions_left
        if not is_current:
            evidence.warnings.append(_OUT_OF_DATE)
        before = Layout.as_linked(probe.program)
        known_order = KnownOrder(clusters, placed) if is_current else None
        is_split = settings.pgo or settings.blocks
        return _with_figures(report, evidence, before, after, known_order, is_split=is_split)


def _with_figures(
    report: TargetReport,
    evidence: Evidence,
    before: Layout | None,
    after: Layout,
    order: KnownOrder | None,
    *,
    is_split: bool = False,
) -> TargetReport:
    """`order` is the order that gave `after`, or None if that isn't known.

    `is_split` says that linkorder had the compiler split the cold parts off the hot functions.
    """
    binding = evidence.binding
    executions = figures.executions_of(binding)
    old = figures.describe_layout(binding, before, executions) if before else None
    if old and is_split:
        # The plain link has the same split functions, so they are put together again here.
        whole = figures.bytes_with_cold_parts(binding.program, executions)
        old = replace(old, hot_code_bytes=whole)
    new = figures.describe_layout(binding, after, executions, order.clusters if order else None)
    function_rows, cluster_rows = describe_functions(binding, after, executions, order)
    return replace(
        report,
        profile=Freshness(
            evidence.source, evidence.match_share, len(binding.profile.functions), evidence.warnings
        ),
        before=old,
        after=new,
        too_small=bool(figures.too_small_to_gain((old or new).hot_pages)),
        verdict=figures.verdict_on(old, new),
        functions=function_rows,
        clusters=cluster_rows,
    )
