"""Combines the workloads of several targets, so that a command which they share runs only once.

A project's libraries are usually all trained by its one test suite. Two targets share a command if
its words are the same once the placeholders are filled in, and if they give it the same folder,
environment and server. Each target's commands still run in the order in which it lists them.
"""

from collections import Counter, deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from linkorder.recorder.workload import Words, Workload


class SharedCommand(NamedTuple):
    words: tuple[str, ...]
    targets: list[str]


def sharing_groups(workloads: Mapping[str, Workload]) -> list[list[str]]:
    """Divides the targets into groups, such that no command is shared between two groups."""
    users: dict[Hashable, list[str]] = {}
    for target, workload in workloads.items():
        for command in _identities(workload):
            users.setdefault(command, []).append(target)
    groups = []
    grouped: set[str] = set()
    for first in workloads:
        if first in grouped:
            continue
        group = [first]
        grouped.add(first)
        for target in group:  # The list grows as the loop finds further members.
            for command in _identities(workloads[target]):
                others = dict.fromkeys(one for one in users.pop(command, []) if one not in grouped)
                group += others
                grouped.update(others)
        groups.append(group)
    return groups


def merge_workloads(group: Mapping[str, Workload]) -> Workload:
    """Returns one workload that does all that the workloads of a sharing group do."""
    commands = list(merge_commands({target: own.commands for target, own in group.items()}))
    must_succeed = {
        words
        for words, targets in commands
        if any(words not in group[target].may_fail for target in targets)
    }
    workloads = list(group.values())
    return replace(
        workloads[0],
        commands=[command.words for command in commands],
        timeout=max(workload.timeout for workload in workloads),
        library_folders=[folder for workload in workloads for folder in workload.library_folders],
        may_fail={command.words for command in commands} - must_succeed,
    )


def _identities(workload: Workload) -> list[Hashable]:
    setting = (
        workload.folder,
        frozenset(workload.environment.items()),
        tuple(workload.server),
        tuple(workload.ready),
    )
    return [(setting, tuple(words)) for words in workload.commands]


def merge_commands(commands: Mapping[str, Sequence[Words]]) -> Iterator[SharedCommand]:
    """Yields one sequence of commands that contains each target's own sequence.

    A command waits until it is next for every target that still has to run it. If the targets list
    their commands in conflicting orders, none is, and one command has to run twice.
    """
    queues = {target: deque(map(tuple, own)) for target, own in commands.items() if own}
    left = {target: Counter(queue) for target, queue in queues.items()}
    targets_waiting = Counter(words for own in left.values() for words in own)
    while queues:
        next_for: dict[tuple[str, ...], list[str]] = {}
        for target, queue in queues.items():
            next_for.setdefault(queue[0], []).append(target)
        ready = (words for words in next_for if len(next_for[words]) == targets_waiting[words])
        words = next(ready, next(iter(next_for)))
        yield SharedCommand(words, next_for[words])
        for target in next_for[words]:
            queues[target].popleft()
            left[target][words] -= 1
            targets_waiting[words] -= not left[target][words]
            if not queues[target]:
                del queues[target]
