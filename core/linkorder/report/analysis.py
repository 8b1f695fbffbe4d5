"""Reports on the targets of a build, or on any binary."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

from linkorder.algorithms.problem import Clusters
from linkorder.config import Settings
from linkorder.errors import LinkOrderError
from linkorder.link.cache.order import ORDER_FILE, cached_order
from linkorder.link.history import LastLink, state_folder
from linkorder.link.replay import evidence_of, replay_probe
from linkorder.link.status import status_of
from linkorder.ordering.binding import Binding
from linkorder.ordering.compute import compute_order
from linkorder.ordering.evidence import Evidence, gather_evidence
from linkorder.program.model import program_of_binary
from linkorder.report.figures import describe_layout, executions_of, too_small_to_gain
from linkorder.report.functions import describe_functions, placed_units
from linkorder.report.layout import Layout
from linkorder.report.model import Freshness, TargetReport
from linkorder.report.targets import choose_targets, unlinked_entries
from linkorder.support import messages

_OUT_OF_DATE = "the profile, the settings or the objects have changed since the link; build again"


def report_build(build: Path, names: Sequence[str] = ()) -> list[TargetReport]:
    """The named targets, or all but those that `algorithm: none` leaves alone."""
    reports, targets = [], choose_targets(build, names)
    for record, settings in targets:
        outcome = status_of(record)
        report = TargetReport(
            record.target, record.output, outcome.ordered, outcome.algorithm, outcome.linker
        )
        if not outcome.ordered:
            report.problem = outcome.summary()
        else:
            try:
                with messages.progress(record.target), tempfile.TemporaryDirectory() as scratch:
                    _study_link(report, record, settings, Path(scratch))
            except LinkOrderError as error:
                report.problem = f"ordered, but that link can't be repeated: {error}"
        reports.append(report)
    unlinked = [] if names else unlinked_entries([record for record, _ in targets])
    problem = "not ordered: the build linked no target for this entry"
    return reports + [TargetReport(entry, "", problem=problem) for entry in unlinked]


def report_binary(
    binary: Path, profiles: Sequence[Path], order: Path | None = None
) -> TargetReport:
    """The binary as it is linked and, given an order list, as it would be in that order."""
    report = TargetReport(binary.name, str(binary.absolute()))
    with messages.progress(f"studying {binary.name}"):
        program = program_of_binary(binary)
        evidence = gather_evidence(program, profiles, binary)
        if order is None:
            _fill(report, evidence, None, Layout.as_linked(program), None)
            return report
        listed = gather_evidence(program, [order], binary)
        evidence.warnings += listed.warnings
        units = listed.binding.sections_of(compute_order(listed.binding, "user", {})[1])
        node_of = {unit: n for n, node in enumerate(evidence.binding.nodes) for unit in node}
        nodes = list(dict.fromkeys(node_of[unit] for unit in units if unit in node_of))
        report.ordered, report.algorithm = True, order.name
        after = Layout.of_order(program, units)
        _fill(report, evidence, Layout.as_linked(program), after, [nodes])
    return report


def _study_link(report: TargetReport, record: LastLink, settings: Settings, scratch: Path) -> None:
    """The link keeps no unordered binary, so it is run once more."""
    with messages.progress("linking without an order"):
        probe = replay_probe(record, scratch / "plain" / Path(record.output).name)
    with messages.progress("reading the profile"):
        evidence = evidence_of(record, probe)
        clusters = _repeat_order(evidence.binding, record, settings, scratch)
    with messages.progress("comparing the layouts"):
        order = evidence.binding.sections_of(clusters)
        after = Layout.of_binary(probe.program, Path(record.symbols), order)
        entry = probe.program.section_at(probe.elf.entry)  # The launcher may have kept it first.
        misplaced = set(order) - placed_units(after, order) - {entry}
        is_current = len(misplaced) <= record.outcome.functions_left
        if not is_current:
            evidence.warnings.append(_OUT_OF_DATE)
        before = Layout.as_linked(probe.program)
        _fill(report, evidence, before, after, clusters if is_current else None)


def _repeat_order(
    binding: Binding, record: LastLink, settings: Settings, scratch: Path
) -> Clusters:
    """Through a copy of the link's cache, since a report writes nothing in the build."""
    cache = state_folder(Path(record.state_root), Path(record.output)) / ORDER_FILE
    if cache.exists():
        shutil.copy(cache, scratch)
    return cached_order(binding, settings, scratch)[1]


def _fill(
    report: TargetReport,
    evidence: Evidence,
    before: Layout | None,
    after: Layout,
    clusters: Clusters | None,
) -> None:
    binding = evidence.binding
    executions = executions_of(binding)
    report.profile = Freshness(
        evidence.source, evidence.match_share, len(binding.profile.functions), evidence.warnings
    )
    report.before = describe_layout(binding, before, executions) if before else None
    report.after = describe_layout(binding, after, executions, clusters)
    report.functions, report.clusters = describe_functions(binding, after, executions, clusters)
    reason = too_small_to_gain((report.before or report.after).hot_pages)
    report.too_small = bool(reason)
    if report.before:
        saved = report.before.hot_pages - report.after.hot_pages
        report.verdict = reason or "The hot code is large enough for its order to change the time."
        if saved > 0:
            report.verdict += f" The order saves {messages.count(saved, 'hot page')}."
    else:
        report.verdict = reason.replace(" unordered", "")
