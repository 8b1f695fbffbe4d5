"""Drafts a project's first `linkorder.yaml` from its targets and tests."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

import yaml

from linkorder.build.adapter import Inventory, Test
from linkorder.build.graph import Kind, target_names
from linkorder.support.messages import count

MAX_TARGETS = 10
MAX_COMMANDS = 3

_TEST_PROGRAM = re.compile(r"(?i:(?:^|[-_.])(?:unit|g)?test|tests?$|fuzz|bench|example)|Test")
_HEADING = """\
# The targets whose functions linkorder orders. Others are linked untouched.
# `train` is what users typically do with a target; the nearer, the better the order. It runs in
# this folder, without a shell. {target} is the built file.
defaults:
  algorithm: auto  # `linkorder compare TARGET` measures the others.

targets:
"""


class Target(NamedTuple):
    name: str
    kind: Kind


class Draft(NamedTuple):
    text: str
    untrained: list[str]
    """The targets that no test runs."""
    trained: list[str]


def draft_config(inventory: Inventory, source: Path) -> Draft:
    """The text of a `linkorder.yaml` that is to lie in the folder `source`."""
    names = target_names(inventory.graph)
    targets = sorted({Target(name, inventory.graph[key].kind) for key, name in names.items()})
    products = [target for target in targets if not _TEST_PROGRAM.search(target.name)] or targets
    tests = {target: _tests_of(target, products, inventory.tests) for target in products}
    chosen = sorted(products, key=lambda t: (not tests[t], t.kind != "executable"))[:MAX_TARGETS]
    lines = []
    for target in chosen:
        lines.append(f"  {yaml_text(target.name)}:")
        commands = list(dict.fromkeys(_command(test, target, source) for test in tests[target]))
        if commands:
            lines.append("    train:  # From the project's tests. Real input is better.")
            lines += [f"      - {yaml_text(command)}" for command in commands[:MAX_COMMANDS]]
        elif target.kind == "executable":
            lines.append('    # train: "{target} ARGUMENTS"')
        else:
            lines.append('    # train: "{target:PROGRAM_THAT_LOADS_IT} ARGUMENTS"')
    if left := len(targets) - len(chosen):
        lines.append(
            f'  # Left out: {count(left, "other target")}. A glob such as "lib*" takes many.'
        )
    return Draft(
        _HEADING + "".join(f"{line}\n" for line in lines),
        untrained=[target.name for target in chosen if not tests[target]],
        trained=[target.name for target in chosen if tests[target]],
    )


def yaml_text(text: str) -> str:
    """`text` as a YAML scalar on one line, quoted if it has to be."""
    style = None if re.fullmatch(r"\w[\w.+-]*", text) else '"'
    dumped = yaml.dump(text, default_style=style, allow_unicode=True, width=sys.maxsize)
    return dumped.partition("\n")[0]


def _tests_of(target: Target, products: list[Target], tests: list[Test]) -> list[Test]:
    naming = [test for test in tests if f"{{target:{target.name}}}" in test.command]
    libraries = [product for product in products if product.kind == "shared"]
    if libraries == [target]:  # A project's programs are taken to use its only library.
        return naming or [test for test in tests if test.command[0].startswith("{target:")]
    return naming


def _command(test: Test, target: Target, source: Path) -> str:
    """The test as a `train` command. The YAML gets committed, so it holds no absolute paths."""
    root = re.compile(f"(?:{re.escape(str(source))}|{re.escape(str(source.resolve()))})(?=/|$)")
    folder = os.path.relpath(test.folder.resolve(), source.resolve()) if test.folder else "{build}"
    if test.folder is None and any(map(root.search, test.command)):
        folder = "."  # No relative path leads from the build folder to the sources.
    back = os.path.relpath(source.resolve(), test.folder.resolve()) if test.folder else "."
    words = [
        root.sub(lambda _: back, word).replace(f"{{target:{target.name}}}", "{target}")
        for word in test.command
    ]
    if os.path.isabs(words[0]) and re.fullmatch(r"python[\d.]*", os.path.basename(words[0])):
        words[0] = "{python}"
    if folder != ".":
        words = ["env", "-C", folder, *words]
    return " ".join(w if re.fullmatch(r"[\w{}:./=+-]+", w) else shlex.quote(w) for w in words)
