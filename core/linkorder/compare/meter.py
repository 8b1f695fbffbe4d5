"""`python -I -S meter.py LOG PROGRAM ARGUMENT0 ARGUMENT...` appends what a command cost to LOG.

Linux counts the memory that a process had before `exec` towards its peak, so a command that
linkorder started itself would seem at least as large as linkorder. This script is small.
"""

import os
import signal
import sys
import time

_BLOCK_BYTES = 512


def main(log: str, program: str, *words: str) -> int:
    # A child that does nothing shows how much of a peak is inherited from this script.
    if not (idle := os.fork()):
        os._exit(0)
    floor = os.wait4(idle, 0)[2].ru_maxrss
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them.
        signal.signal(number, signal.SIG_DFL)
    signal.signal(signal.SIGTERM, lambda *_: None)  # It is how a server is told to end.
    start = time.perf_counter()
    if not (child := os.fork()):
        try:
            os.execv(program, words)
        except OSError as error:
            os.write(2, os.fsencode(f"can't run {words[0]}: {error.strerror}\n"))
            os._exit(127)
    _, status, usage = os.wait4(child, 0)
    seconds = time.perf_counter() - start
    peak = usage.ru_maxrss * 1024 if usage.ru_maxrss > 1.5 * floor else 0
    faults = usage.ru_minflt + usage.ru_majflt
    cpu_seconds = usage.ru_utime + usage.ru_stime
    with open(log, "a") as file:
        print(seconds, faults, peak, cpu_seconds, usage.ru_inblock * _BLOCK_BYTES, file=file)
    code = os.waitstatus_to_exitcode(status)
    return 128 - code if code < 0 else code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
