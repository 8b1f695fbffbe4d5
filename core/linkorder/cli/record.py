"""Record which functions of a binary run during any command. The exit status is the command's."""

import argparse
import os
import signal
import subprocess
from pathlib import Path

from linkorder.errors import LinkOrderError, UsageError
from linkorder.profile.store import save_profile
from linkorder.recorder.processes import describe_status, wait_for
from linkorder.recorder.recording import (
    NothingRecorded,
    Recording,
    check_replaceable,
    describe,
    recorded_command,
    recorder_environment,
    recording,
)
from linkorder.support import messages
from linkorder.support.files import check_not_an_input

EXAMPLES = """
  linkorder record --binary build/app -o profiles/app.profile -- build/app --input sample.txt
  linkorder record --binary build/libcodec.so -o codec.profile -- ./run-tests.sh
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s --binary FILE [--symbols FILE] -o PROFILE -- COMMAND"
    parser.add_argument(
        "--binary",
        type=Path,
        required=True,
        metavar="FILE",
        help="the executable or library of interest",
    )
    parser.add_argument(
        "--symbols", type=Path, metavar="FILE", help="the same binary before it was stripped"
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PROFILE")


def run(arguments: argparse.Namespace) -> int:
    if not arguments.command:
        raise UsageError("give the command to record after `--`")
    check_not_an_input(arguments.output, [arguments.binary, arguments.symbols, *arguments.command])
    check_replaceable(arguments.output)
    with recording(arguments.binary, symbols=arguments.symbols) as session:
        status = _run_in_foreground(arguments.command, session)
        session.end_command(arguments.command)
        if status:
            messages.warn(f"the command {describe_status(status)}")
        shell_status = 128 - status if status < 0 else status
        try:
            with messages.progress("making the profile"):
                profile = session.profile()
        except NothingRecorded as error:
            error.exit_status = shell_status or error.exit_status
            raise
    save_profile(arguments.output, profile)
    messages.say(
        f"recorded {describe(profile)} in {arguments.output}; "
        "next: name it under `profile:` in linkorder.yaml, and build"
    )
    return shell_status


def _run_in_foreground(command: list[str], session: Recording) -> int:
    """Returns the exit status. Ctrl-C and SIGTERM end only the command, so its profile is kept."""
    program, words = recorded_command([session], command, Path.cwd())
    process: subprocess.Popen[bytes] | None = None
    early: list[int] = []

    def pass_on(number: int, _: object) -> None:
        if process is None:
            early.append(number)
        elif number != signal.SIGINT:  # The terminal sends that one to both of us.
            process.send_signal(number)

    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = (number for number in endings if signal.getsignal(number) != signal.SIG_IGN)
    handlers = {number: signal.signal(number, pass_on) for number in heeded}
    try:
        process = subprocess.Popen(
            words,
            executable=program,
            env=os.environ | recorder_environment([session]),
            close_fds=False,
        )
        if early:
            process.send_signal(early[0])
        return wait_for(process) or 0
    except OSError as error:
        raise LinkOrderError(f"can't run {command[0]}: {error.strerror}") from None
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
