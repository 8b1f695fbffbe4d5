"""Drafts a project's first `linkorder.yaml` from its targets and tests."""

import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import yaml

from linkorder.build.adapter import Inventory
from linkorder.build.graph import Kind, target_names
from linkorder.build.suite import Converter, SuiteCommand
from linkorder.support.messages import count

MAX_TARGETS = 10
MAX_COMMANDS = 5

_TEST_PROGRAM = re.compile(r"(?i:(?:^|[-_.])(?:unit|g)?test|tests?$|fuzz|bench|example)|Test")
_HEADING = """\
# The targets whose functions linkorder orders. Others are linked untouched.
# `train` is what users typically do with a target; the nearer, the better the order. It runs in
# this folder or in `cwd`, without a shell. {target} is the built file.
defaults:
  algorithm: auto  # `linkorder compare TARGET` measures the others.
  # pgo: true  # The compiler's profile-guided optimisation.
  # lto: true  # Link-time optimisation.
  # blocks: true  # Lay out basic blocks. Needs Clang and Valgrind.

targets:
"""


class Draft(NamedTuple):
    text: str
    trained: list[str]
    untrained: list[str]
    """The targets that no test runs. Their entries are commented out."""


def draft_config(inventory: Inventory, sources: Mapping[Path, str]) -> Draft:
    """`sources` has the text that stands for the source folder, and for the folders around it."""
    commands = list(map(Converter(inventory, sources).convert, inventory.tests))
    products = _products(inventory)
    tests = {name: [command for command in commands if name in command.runs] for name in products}
    chosen = sorted(products, key=lambda name: (not tests[name], products[name] != "executable"))
    chosen = chosen[:MAX_TARGETS]
    lines: list[str] = []
    for name in chosen:
        if tests[name]:
            lines += _entry(name, _spread(tests[name]))
        else:
            program = "target" if products[name] == "executable" else "target:PROGRAM_THAT_LOADS_IT"
            lines += [f"  # {yaml_text(name)}:", f'  #   train: "{{{program}}} ARGUMENTS"']
    if left := len(set(target_names(inventory.graph).values())) - len(chosen):
        lines.append(
            f'  # Left out: {count(left, "other target")}. A glob such as "lib*" takes many.'
        )
    return Draft(
        _HEADING + "".join(f"{line}\n" for line in lines),
        trained=[name for name in chosen if tests[name]],
        untrained=[name for name in chosen if not tests[name]],
    )


def yaml_text(text: str) -> str:
    """`text` as a YAML scalar on one line, quoted if it has to be."""
    style = None if re.fullmatch(r"\w[\w.+-]*", text) else '"'
    dumped = yaml.dump(text, default_style=style, allow_unicode=True, width=sys.maxsize)
    return dumped.partition("\n")[0]


def _products(inventory: Inventory) -> dict[str, Kind]:
    """The targets that the project seems to ship, sorted by name. If none do, all of them."""
    everything: dict[str, Kind] = {}
    products: dict[str, Kind] = {}
    for key, name in target_names(inventory.graph).items():
        kind = everything[name] = inventory.graph[key].kind
        is_helper = kind == "executable" and inventory.installed and key not in inventory.installed
        if not is_helper and not _TEST_PROGRAM.search(name):
            products[name] = kind
    return dict(sorted((products or everything).items()))


def _spread(tests: list[SuiteCommand]) -> list[SuiteCommand]:
    """A few different tests from all over the suite, since neighbours tend to be alike."""
    different = list({(test.words, test.folder): test for test in tests}.values())
    chosen = min(len(different), MAX_COMMANDS)
    return [different[index * len(different) // chosen] for index in range(chosen)]


def _entry(name: str, tests: list[SuiteCommand]) -> Iterator[str]:
    """What the tests have in common goes in `cwd` and `env`, and the rest through `env(1)`."""
    ((folder, _),) = Counter(test.folder for test in tests).most_common(1)
    shared = {
        variable: value
        for variable, value in tests[0].environment.items()
        if all(test.environment.get(variable) == value for test in tests)
    }
    yield f"  {yaml_text(name)}:"
    yield "    train:  # From the project's tests. Real input is better."
    for test in tests:
        own = ["-C", test.folder] if test.folder != folder else []
        own += [f"{key}={value}" for key, value in test.environment.items() if key not in shared]
        words = ["env", *own, *test.words] if own else test.words
        command = " ".join(_quote(word.replace(f"{{target:{name}}}", "{target}")) for word in words)
        yield f"      - {yaml_text(command)}"
    if folder != "{source}":
        yield f"    cwd: {yaml_text(folder.removeprefix('{source}/'))}"
    if shared:
        yield "    env:"
        yield from (f"      {yaml_text(key)}: {yaml_text(value)}" for key, value in shared.items())
    if any(test.may_fail for test in tests):
        yield "    allow_failure: true  # A test may fail, or skip itself, on purpose."


def _quote(word: str) -> str:
    """As a shell would need it, except that a placeholder's braces stay bare."""
    return word if re.fullmatch(r"[\w{}:./=+-]+", word) else shlex.quote(word)
