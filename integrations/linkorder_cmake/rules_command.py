"""Write the script that applies linkorder.yaml to a CMake project's targets.

linkorder_enable() runs this while CMake configures, once it has listed the targets in a file.
"""

import argparse
import shlex
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from linkorder.build.graph import Graph
from linkorder.build.rules import TRAIN_TARGET, BuildRules, Changes, TargetRules, write_script
from linkorder.config import find_config
from linkorder.support.files import write_atomically
from linkorder_cmake.facts import Facts, read_facts
from linkorder_cmake.syntax import call, glob_for, options_for

EXAMPLES = """
  linkorder cmake-rules --build=build --near=.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--config", type=Path)
    parser.add_argument("--near", type=Path, help="look for linkorder.yaml from this folder up")


def run(arguments: argparse.Namespace) -> int:
    rules = BuildRules(arguments.config or find_config(arguments.near), arguments.build)
    facts = read_facts(rules.build)
    graphs = {name: _in_configuration(facts.graph, name) for name in facts.configurations}
    changes = {name: rules.changes(graph, facts.own) for name, graph in graphs.items()}
    most_ordered = max(changes, key=lambda name: len(changes[name].targets))
    rules.report_mistakes(graphs[most_ordered], facts.own)
    script = [*_change_targets(facts, changes), *_change_project(rules, facts, changes)]
    write_atomically(rules.state / "cmake-rules.cmake", "".join(script))
    return 0


def _in_configuration(graph: Graph, configuration: str) -> Graph:
    return {
        name: replace(node, platform=node.platform.in_configuration(configuration))
        for name, node in graph.items()
    }


def _change_targets(facts: Facts, changes: dict[str, Changes]) -> Iterator[str]:
    for name in facts.own:
        targets = {key: own.targets[name] for key, own in changes.items() if name in own.targets}
        if targets and facts.is_multi_config:
            yield from _launch_by_configuration(name, targets)
        elif targets:
            (target,) = targets.values()
            yield call("_linkorder_launch", name, target.script, target.script, target.stamp)
    for configuration, own in changes.items():
        condition = f"$<CONFIG:{configuration}>" if facts.is_multi_config else "1"
        for name, flags in own.flags.compile.items():
            for_c = f"$<AND:{condition},$<COMPILE_LANGUAGE:C,CXX>>"
            yield _append(name, "COMPILE_OPTIONS", options_for(for_c, flags))
        for name, flags in own.flags.link.items():
            yield _append(name, "LINK_OPTIONS", options_for(condition, flags))
    # A compile launcher can't depend on the configuration, so each target gets it just once.
    launchers = {
        name: words
        for own in changes.values()
        for name, words in own.flags.compile_launchers.items()
    }
    for name, words in launchers.items():
        yield call("_linkorder_launch_compiles", name, *words)


def _launch_by_configuration(name: str, targets: dict[str, TargetRules]) -> Iterator[str]:
    """Gives a target of a multi-config build a launcher for each of these configurations.

    CMake before 3.27 has one launcher for them all. So each link is marked with a harmless option,
    and a script passes it on to the right launcher, or runs it as it is.
    """
    cases, files = "", []
    for configuration, target in targets.items():
        condition, mark = f"$<CONFIG:{configuration}>", f"-DLINKORDER_CONFIGURATION={configuration}"
        cases += f'{shlex.quote(mark)}) exec {shlex.quote(str(target.script))} "$@";;\n'
        files.append(options_for(condition, [str(target.script), str(target.stamp)]))
        yield _append(name, "LINK_OPTIONS", options_for(condition, [mark]))
    script = target.script.with_name("choose")
    write_script(script, f'for word; do case $word in\n{cases}esac; done\nexec "$@"')
    yield call("_linkorder_launch", name, script, *files)


def _change_project(rules: BuildRules, facts: Facts, changes: dict[str, Changes]) -> Iterator[str]:
    watched = rules.write_aliases(
        sorted({path for own in changes.values() for path in own.watched})
    )
    yield call(
        "set_property", "DIRECTORY", "APPEND", "PROPERTY", "CMAKE_CONFIGURE_DEPENDS", *watched
    )
    for path in sorted({path for own in changes.values() for path in own.awaited}):
        yield call("file", "GLOB", "ignored", "CONFIGURE_DEPENDS", glob_for(path))

    yield call("_linkorder_note_complete_build", *facts.defaults)

    # A train command may run any program of the build, by its path.
    needed = sorted(set(facts.defaults).union(*(own.training_needs for own in changes.values())))
    option = "--configuration=$<CONFIG>" if facts.is_multi_config else ""
    yield call(
        "_linkorder_add_train_target", TRAIN_TARGET, rules.write_train_script(), option, *needed
    )


def _append(target: str, name: str, value: str) -> str:
    return call("set_property", "TARGET", target, "APPEND", "PROPERTY", name, value)
