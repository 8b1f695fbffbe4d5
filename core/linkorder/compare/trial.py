"""Links a target with each algorithm, and times a workload on every result."""

import filecmp
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from linkorder import algorithms
from linkorder.compare.paired import measure_rivals
from linkorder.compare.ranking import PLAIN, Candidate, Comparison, rank
from linkorder.compare.sample import Sample, measure_workload
from linkorder.compare.stand_ins import StandIns, stand_ins_for
from linkorder.config import Command, Settings, load_config
from linkorder.errors import LinkOrderError, UsageError
from linkorder.link.history import LastLink, read_history
from linkorder.link.probe import ProbeLink
from linkorder.link.replay import evidence_of, replay_link, replay_probe
from linkorder.ordering.binding import Binding
from linkorder.recorder.training import workload_of
from linkorder.recorder.workload import Workload
from linkorder.report.layout import Layout
from linkorder.report.targets import choose_targets
from linkorder.support import messages

FEWEST_RUNS = 3


def compare_algorithms(
    build: Path,
    target: str,
    command: Sequence[str] = (),
    names: Sequence[str] = (),
    runs: int | None = None,
) -> Comparison:
    """`command` stands for the target's workload, and `names` for every algorithm."""
    if runs is not None and runs < FEWEST_RUNS:
        raise UsageError(f"a comparison needs at least {FEWEST_RUNS} runs")
    [(record, settings)] = choose_targets(build, [target])
    wanted = [algorithms.canonical_name(name) for name in names] or [
        name for name in algorithms.names() if name != "user" or settings.order
    ]
    wanted.append(settings.algorithm)  # Nothing may be recommended over it unmeasured.
    workload = _choose_workload(build, record, settings, command)
    with stand_ins_for(Path(record.output)) as stand_ins:
        links, skipped = _link_each(record, settings, wanted, stand_ins)

        def run(link: Path) -> Sample:
            stand_ins.install(link)
            with stand_ins.expecting_use(link):
                try:
                    return measure_workload(workload)
                except LinkOrderError as error:
                    name = links[link].algorithms[0]
                    raise LinkOrderError(f"with `algorithm: {name}`, {error}") from None

        rivals = {link.name: partial(run, link) for link in links}
        samples = measure_rivals(rivals, rounds=runs, may_pin=not workload.server).samples
    candidates = [replace(one, samples=samples[link.name]) for link, one in links.items()]
    entry = load_config(Path(record.config)).entry_for(target) or target
    return rank(entry, candidates, skipped, settings.algorithm)


def _choose_workload(
    build: Path, record: LastLink, settings: Settings, command: Sequence[str]
) -> Workload:
    if command:
        own = replace(settings, train=(Command(command),), server=None, ready=None)
        return replace(workload_of(record, own, read_history(build)), folder=Path.cwd())
    workload = workload_of(record, settings, read_history(build))
    if not workload.commands:
        raise UsageError(f"{record.target} has no `train` commands; give a command after `--`")
    return workload


def _link_each(
    record: LastLink, settings: Settings, names: list[str], stand_ins: StandIns
) -> tuple[dict[Path, Candidate], dict[str, str]]:
    """The distinct links, the plain one first; and the reason for each algorithm that failed."""
    output = stand_ins.folder / "new" / Path(record.output).name
    with messages.progress("linking without an order"):
        probe = replay_probe(record, output)
        binding = _bind(record, settings, probe)

    def candidate(name: str, layout: Layout) -> Candidate:
        return Candidate([name], layout.hot_pages(binding), layout.predicted_misses(binding))

    links = {stand_ins.adopt(output): candidate(PLAIN, Layout.as_linked(probe.program))}
    skipped = {}
    for name in (name for name in dict.fromkeys(names) if name != PLAIN):
        options = settings.options if name == settings.algorithm else {}
        try:
            with messages.progress(f"linking with {name}"):
                replay_link(record, replace(settings, algorithm=name, options=options), output)
        except LinkOrderError as error:
            skipped[name] = str(error).removeprefix(f"{name} can't run: ")
            continue
        if same := next((link for link in links if filecmp.cmp(link, output, False)), None):
            links[same].algorithms.append(name)
        else:
            layout = Layout.of_binary(probe.program, output)
            links[stand_ins.adopt(output)] = candidate(name, layout)
    if skipped.keys() == set(names) - {PLAIN}:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped.items())
        raise LinkOrderError(f"there is nothing to compare the plain link with{reasons}")
    return links, skipped


def _bind(record: LastLink, settings: Settings, probe: ProbeLink) -> Binding:
    """The target's profile, whichever algorithm is set; failing that, its order list."""
    try:
        return evidence_of(record, probe, replace(settings, algorithm="auto")).binding
    except LinkOrderError:
        if not settings.order:
            raise
        return evidence_of(record, probe, replace(settings, algorithm="user")).binding
