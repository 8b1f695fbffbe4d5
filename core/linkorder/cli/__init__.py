"""The `linkorder` command: one module a command, and one error boundary.

A command's module has a docstring, `EXAMPLES`, `add_arguments(parser)` and `run(arguments)`,
which returns the exit status. Whatever follows `--` is `arguments.command`.
"""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from linkorder import __version__
from linkorder.errors import LinkOrderError
from linkorder.support import messages

COMMANDS = {
    "init": "write a starting linkorder.yaml for a project",
    "build": "configure, build, train and relink a project, with no edit to it",
    "report": "show what was ordered and what it gained",
    "compare": "link with each algorithm, measure, and recommend one",
    "train": "run the targets' train commands and write their profiles",
    "record": "record any command into a profile",
    "merge": "combine profiles",
    "order": "print an order for objects, archives or a linked binary",
    "link": "run a link command, with the functions ordered",
    "doctor": "check the toolchain and the configuration",
}


def main(argv: list[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    split = argv.index("--") if "--" in argv else len(argv)
    arguments = _parser(argv[:split]).parse_args(argv[:split])
    arguments.command = argv[split + 1 :]
    if getattr(arguments, "verbose", False):
        os.environ[messages.VERBOSE_VARIABLE] = "1"
    try:
        with _cleaning_up_on_signals():
            return int(arguments.run(arguments))
    except LinkOrderError as error:
        messages.trace(error)
        messages.say(f"error: {error}")
        return error.exit_status
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except OSError as error:
        messages.trace(error)
        where = f"{error.filename}: " if error.filename else ""
        messages.say(f"error: {where}{error.strerror or error}")
        return 1
    except KeyboardInterrupt:
        return 130


@contextmanager
def _cleaning_up_on_signals() -> Iterator[None]:
    """Makes SIGTERM and SIGHUP unwind the command as Ctrl-C does, before they end the process."""
    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    fatal = [number for number in endings if signal.getsignal(number) == signal.SIG_DFL]
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        if not received:  # `timeout` sends its signal twice.
            received.append(number)
            raise KeyboardInterrupt

    for number in fatal:
        signal.signal(number, interrupt)
    try:
        yield
    finally:
        for number in fatal:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])


def _parser(argv: list[str]) -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "-v",
        "--verbose",
        action="store_true",
        default=argparse.SUPPRESS,
        help="show each step, and the tracebacks of errors",
    )
    parser = argparse.ArgumentParser(
        prog="linkorder",
        description="Makes native programs faster by ordering their functions at link time.",
        epilog="Start with `linkorder init`, then `linkorder build`.",
        parents=[common],
    )
    parser.add_argument("--version", action="version", version=f"linkorder {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    chosen = next((word for word in argv if not word.startswith("-")), None)
    # The launcher runs on every link, so only the chosen command is loaded.
    modules = {name: f"{__name__}.{name}" for name in COMMANDS}
    if chosen not in COMMANDS:
        modules |= _add_adapters(parser)
    for name in [chosen] if chosen in modules else COMMANDS:
        command = commands.add_parser(
            name,
            help=COMMANDS.get(name),
            parents=[common],
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        if name == chosen:
            module = import_module(modules[name])
            command.description = module.__doc__
            command.epilog = "examples:" + module.EXAMPLES
            command.set_defaults(run=module.run)
            module.add_arguments(command)
    return parser


def _add_adapters(parser: argparse.ArgumentParser) -> dict[str, str]:
    """Add the adapters' options, and return the modules of their hidden commands."""
    from linkorder.build.adapter import load_adapters

    modules: dict[str, str] = {}
    for adapter in load_adapters():
        modules |= adapter.commands
        for option, query in adapter.queries.items():
            parser.add_argument(option, action=_Print, nargs=0, const=query.value, help=query.help)
    return modules


class _Print(argparse.Action):
    """Prints a value and exits. argparse's version action would wrap a long path."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print(self.const)
        parser.exit()
