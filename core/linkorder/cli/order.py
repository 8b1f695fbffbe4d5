"""Print an order for objects, archives or a linked binary."""

import argparse
import sys
from pathlib import Path
from typing import Any

from linkorder import algorithms
from linkorder.elf.file import is_linked_elf
from linkorder.errors import ConfigError, UsageError
from linkorder.ordering.compute import compute_order
from linkorder.ordering.evidence import gather_evidence
from linkorder.ordering.formats import FORMATS
from linkorder.program.model import program_of_binary
from linkorder.program.objects import program_of_objects
from linkorder.support import messages
from linkorder.support.files import check_not_an_input, encode, write_atomically

EXAMPLES = """
  linkorder order --profile app.profile -o app.order app
  linkorder order --algorithm hfsort --format script main.o libcore.a
  linkorder order --algorithm random --option seed=7 --profile perf.data app
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("inputs", nargs="+", metavar="INPUT")
    parser.add_argument(
        "--algorithm", default="auto", metavar="NAME", help=", ".join(algorithms.BUILT_IN)
    )
    parser.add_argument(
        "--profile",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="may be repeated; default: the objects' profile sections",
    )
    parser.add_argument(
        "--option",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="a parameter of the algorithm, as under `options:`; may be repeated",
    )
    parser.add_argument("--format", choices=FORMATS, default="symbols")
    parser.add_argument("-o", "--output", type=Path, metavar="FILE")


def run(arguments: argparse.Namespace) -> int:
    algorithm = algorithms.canonical_name(arguments.algorithm)
    options = _read_options(algorithm, arguments.option)
    inputs = arguments.inputs + arguments.command
    check_not_an_input(arguments.output, [*inputs, *arguments.profile])
    binary = Path(inputs[0]) if len(inputs) == 1 and is_linked_elf(Path(inputs[0])) else None
    program = program_of_binary(binary) if binary else program_of_objects(inputs)
    with messages.progress("reading the profile"):
        evidence = gather_evidence(program, arguments.profile, binary)
    for warning in evidence.warnings:
        messages.warn(warning)
    needs_order = arguments.format != "call-graph"
    with messages.progress(f"ordering with {algorithm}"):
        clusters = compute_order(evidence.binding, algorithm, options)[1] if needs_order else []
    text = FORMATS[arguments.format](evidence.binding, clusters)
    if arguments.output:
        write_atomically(arguments.output, text)
    else:
        sys.stdout.buffer.write(encode(text))
    return 0


def _read_options(algorithm: str, assignments: list[str]) -> dict[str, Any]:
    if not assignments:
        return {}
    from linkorder.config.load import read_options
    from linkorder.config.values import assigned_values

    try:
        return read_options(algorithm, assigned_values(assignments, "--option"))
    except ConfigError as error:
        raise UsageError(str(error)) from None
