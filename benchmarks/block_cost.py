"""Measures the CPU time that `blocks: true` adds to a build from scratch, in plain builds."""

import argparse
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path

from linkorder.blocks.flags import COMPILER_LAUNCHER, compile_flags
from linkorder.blocks.stage import laying_out
from optimised import Builds
from programs import logged_commands, run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program")
    parser.add_argument("--work", type=Path, default=Path("build/benchmark"))
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    builds, commands = Builds(arguments.program, work), logged_commands(work / arguments.program)
    built, binary = builds.plain, builds.path("cost")

    def build(launcher: Sequence[str], flags: Sequence[str]) -> None:
        link = list(built.link)
        for number, word in enumerate(built.link):
            if word.endswith(".o"):
                command = commands[(built.link_folder / word).resolve()]
                words = list(command.words)
                link[number] = words[words.index("-o") + 1] = f"{folder}/{number}.o"
                run(command.folder, *launcher, *words, *flags)
        run(built.link_folder, *link, "-o", binary)

    with tempfile.TemporaryDirectory() as folder, laying_out(Path(folder, "blocks")) as files:
        start = _cpu_seconds()
        build([], ["-fno-basic-block-address-map"])
        plain = _cpu_seconds() - start
        build(COMPILER_LAUNCHER, compile_flags(files.empty_layout))
        layout = files.write_layout({binary: builds.count_blocks(binary)})
        build(COMPILER_LAUNCHER, compile_flags(layout))
        with_blocks = _cpu_seconds() - start - plain
    print(
        f"plain {plain:.1f} s, with blocks {with_blocks:.1f} s: adds {with_blocks / plain - 1:.2f}"
    )


def _cpu_seconds() -> float:
    times = os.times()
    return times.user + times.system + times.children_user + times.children_system


if __name__ == "__main__":
    main()
