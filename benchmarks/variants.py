"""Links one program in every way that the benchmark compares."""

import json
import math
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import peers
import programs
from linkorder.compare.sample import Sample, measure_command, measure_workload
from linkorder.link.history import read_history
from linkorder.profile.store import load_profile
from linkorder.recorder.workload import Words
from linkorder.recorder.workload import Workload as Steps
from programs import Built, Workload
from timing import LINKORDER, measure


class Variant(NamedTuple):
    name: str
    binary: Path
    unseen: Workload
    cost: Sample
    """Of everything from the compiled objects to this binary."""
    profile: Path | None = None


def plain_variants(name: str, work: Path, with_bolt: bool) -> Iterator[Variant]:
    built = programs.build(name, work)
    plain = _linked(built, "plain")
    yield plain
    graph = built.home / "calls.txt"
    if not graph.exists():
        peers.exact_call_graph(built.train, plain.binary, graph)
    yield _linked(built, "CDSort", *peers.call_graph_options(graph, "cdsort"))
    yield _linked(built, "C3", *peers.call_graph_options(graph, "hfsort"))
    ours = _ordered(built, "linkorder")
    assert ours.profile
    profile = load_profile(ours.profile)
    runs = [[profile.functions[function].name for function in calls] for calls in profile.runs]
    options = peers.startup_sort_options(runs, built.home)
    yield _linked(built, "bp-startup-sort", *(f"-Wl,{option}" for option in options))
    first_calls = built.home / "first-calls.txt"
    first_calls.write_text("\n".join(dict.fromkeys(runs[0])))
    yield _linked(built, "first-call", f"-Wl,--symbol-ordering-file={first_calls}")
    yield ours
    if with_bolt:
        yield _bolted(built, "BOLT")


def _linked(built: Built, name: str, *options: str) -> Variant:
    binary = built.home / f"with-{name}"
    cost = measure_command([*built.link, *options, "-o", str(binary)], built.link_folder)
    return Variant(name, binary, built.unseen, cost)


def _ordered(built: Built, name: str) -> Variant:
    binary = built.home / f"with-{name}"
    cost = link_ordered(built, binary)
    return Variant(name, binary, built.unseen, cost, _state(binary) / "profiles/program.profile")


def link_ordered(built: Built, binary: Path) -> Sample:
    """Links with default settings, which record the training run and order by it."""
    folder = _state(binary)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    # The recorder has to be in the same user namespace as the program.
    train = built.train._replace(as_user=())
    settings = {"train": [train.command("{target}")], "on_error": "fail"}
    (folder / "linkorder.yaml").write_text(json.dumps({"targets": {"program": settings}}))
    launcher = [*built.train.as_user, LINKORDER, "link", "--target=program"]
    launcher += [f"--config={folder}/linkorder.yaml", f"--state-dir={folder}/.linkorder", "--"]
    cost = measure([*launcher, *built.link, "-o", str(binary)], built.link_folder)
    (link,) = read_history(folder)
    if not link.outcome.ordered:
        raise SystemExit(f"{binary} wasn't ordered: {link.outcome.reason}")
    return cost


def _state(binary: Path) -> Path:
    return binary.with_name(f"{binary.name}.state")


def _bolted(built: Built, name: str) -> Variant:
    """BOLT takes minutes on the large programs, so its result and cost are kept."""
    binary, saved = built.home / f"with-{name}", built.home / "bolt-cost.json"
    if not saved.exists():
        linked, counting = _linked(built, "relocations", "-Wl,-q"), built.home / "with-counters"
        instrument, rewrite = peers.bolt_commands(linked.binary, counting, binary)
        commands: list[Words] = [instrument, built.train.command(counting), rewrite]
        cost = measure_workload(Steps(built.home, commands, (), (), math.inf))
        linked.binary.unlink()
        counting.unlink()
        saved.write_text(json.dumps(cost))
    return Variant(name, binary, built.unseen, Sample(*json.loads(saved.read_text())))
