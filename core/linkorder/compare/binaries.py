"""Makes the binaries that `linkorder compare` measures."""

import filecmp
from dataclasses import replace
from pathlib import Path

from linkorder.build.baseline import binaries_without_stages
from linkorder.build.flags import saved_flags
from linkorder.compare.ranking import PLAIN, Candidate
from linkorder.compare.stand_ins import StandIns
from linkorder.config import Settings
from linkorder.errors import LinkOrderError
from linkorder.link.command import LinkCommand
from linkorder.link.history import LastLink, newest_links, read_history
from linkorder.link.probe import ProbeLink
from linkorder.link.replay import evidence_of, replay_link, replay_probe
from linkorder.link.status import status_of
from linkorder.ordering.binding import Binding
from linkorder.recorder.workload import Workload
from linkorder.report.layout import Layout
from linkorder.support import messages


def link_each(
    link: LastLink, settings: Settings, names: list[str], stand_ins: StandIns
) -> tuple[dict[Path, Candidate], dict[str, str]]:
    """Links the target with each algorithm.

    Returns the distinct binaries, with the plain link first, and why any algorithm failed.
    """
    output = stand_ins.folder / "new" / Path(link.output).name
    with messages.progress("linking without an order"):
        probe = replay_probe(link, output)
        binding = _bind(link, settings, probe)

    def candidate(name: str, layout: Layout) -> Candidate:
        return Candidate([name], layout.hot_pages(binding), layout.predicted_misses(binding))

    links = {stand_ins.adopt(output): candidate(PLAIN, Layout.as_linked(probe.program))}
    skipped = {}
    for name in (name for name in dict.fromkeys(names) if name != PLAIN):
        options = settings.options if name == settings.algorithm else {}
        try:
            with messages.progress(f"linking with {name}"):
                replay_link(link, replace(settings, algorithm=name, options=options), output)
        except LinkOrderError as error:
            skipped[name] = str(error).removeprefix(f"{name} can't run: ")
            continue
        if same := next((file for file in links if filecmp.cmp(file, output, False)), None):
            links[same].algorithms.append(name)
        else:
            layout = Layout.of_binary(probe.program, output)
            links[stand_ins.adopt(output)] = candidate(name, layout)
    if skipped.keys() == set(names) - {PLAIN}:
        reasons = "".join(f"\n  {name}: {reason}" for name, reason in skipped.items())
        raise LinkOrderError(f"there is nothing to compare the plain link with{reasons}")
    return links, skipped


def _bind(link: LastLink, settings: Settings, probe: ProbeLink) -> Binding:
    """Binds the target's profile, or its order list if it has no profile."""
    try:
        return evidence_of(link, probe, replace(settings, algorithm="auto")).binding
    except LinkOrderError:
        if not settings.order:
            raise
        return evidence_of(link, probe, replace(settings, algorithm="user")).binding


def without_linkorder(
    build: Path, link: LastLink, settings: Settings, workload: Workload, scratch: Path
) -> dict[Path, Path]:
    """The files to put in place of the build's outputs, to get the project without linkorder.

    They are what the stages change, and the plain links of other targets that the workload may
    run. There are none if the target's own plain link is already the baseline.
    """
    folder = Path(link.state_root).parent
    binaries = binaries_without_stages(folder)
    uses_stages = any(getattr(settings, stage) for stage in saved_flags(folder))
    if uses_stages and Path(link.output) not in binaries:
        raise LinkOrderError(
            f"the last `linkorder build` didn't build {link.output}; run it for that target, "
            "or compare with --orders-only"
        )
    words = {word for command in [*workload.commands, workload.server] for word in command}
    for number, other in enumerate(newest_links(read_history(build)).values()):
        output = Path(other.output)
        if other.target == link.target or output in binaries:
            continue
        may_run = LinkCommand(tuple(other.command)).is_shared or other.output in words
        if may_run and status_of(other).ordered:
            binaries[output] = scratch / str(number) / output.name
            with messages.progress(f"linking {other.target} without an order"):
                replay_probe(other, binaries[output])
    return binaries
