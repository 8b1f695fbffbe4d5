"""Builds small programs the way the `blocks` stage does."""

import re

from linkorder.blocks.counting import counting
from linkorder.blocks.flags import (
    COMPILER_LAUNCHER,
    compile_flags,
    lto_link_flags,
)
from linkorder.blocks.requirements import counting_link_flags
from linkorder.blocks.stage import laying_out
from support import run, symbols, write

# `classify` takes its first branch almost always, which is not the one that Clang expects.
CLASSIFY = """\
#include <stdio.h>
#include <stdlib.h>
__attribute__((noinline)) static int classify(int n) {
  if (__builtin_expect(abs(n) % 100 != 99, 0))
    return rand() % 1 + n * 3;
  if (n < 0) {
    puts("negative"); // never runs
    return printf("%d\\n", n);
  }
  return rand() % 1 + 7;
}
"""
MAIN = """\
int main(int count, char **words) {
  long sum = 0;
  for (int n = count > 1 ? atoi(words[1]) : 0; n < 1000; n++)
    sum += classify(n);
  printf("%ld\\n", sum);
}
"""


class Project:
    def __init__(self, folder, files, *flags, compiler="clang-19", linker="lld", link=()):
        write(folder, files)
        self.folder, self.binary = folder, folder / "program"
        self.sources = [name for name in files if name.endswith((".c", ".cpp"))]
        self._compiler = [*compiler.split(), "-O2", *flags]
        self._link, self._is_lld = [f"-fuse-ld={linker}", *link], linker == "lld"
        self._linker = [*compiler.split(), f"-fuse-ld={linker}"]
        self._is_lto = any(flag.startswith("-flto") for flag in flags)

    def build(self, layout, *link_flags):
        """Returns the compilers' messages."""
        flags = [] if self._is_lto else compile_flags(layout)
        commands = [[*flags, "-c", source, "-o", f"{source}.o"] for source in self.sources]
        flags = lto_link_flags(layout, self._is_lld) if self._is_lto else []
        objects = [f"{source}.o" for source in self.sources]
        commands.append([*objects, *self._link, *flags, *link_flags, "-o", self.binary])
        return "".join(
            run(*COMPILER_LAUNCHER, *self._compiler, *command, cwd=self.folder).stderr
            for command in commands
        )

    def lay_out(self, *command):
        with laying_out(self.folder / "blocks") as stage:
            self.build(stage.empty_layout, *counting_link_flags(self._linker))
            self.layout = stage.write_layout(self.count(*command))
            self.messages = self.build(self.layout)
        return self

    def count(self, *command):
        with counting([self.binary]) as session:
            _, words = session.command([str(w) for w in command or [self.binary]], self.folder)
            self.counted_output = run(*words, cwd=self.folder).stdout
            return session.counts()

    def cold_parts(self):
        """The functions that were split."""
        names = [symbol.name for symbol in symbols(self.binary) if symbol.name.endswith(".cold")]
        return sorted(name.partition(".")[0] for name in names)


def counts_of(counts, name):
    (found,) = (
        function
        for binary in counts.values()
        for function in binary.counted
        if function.function.symbols[0].name == name
    )
    return found


def blocks_by_readobj(path, version=19):
    """{function: [(id, address, size, flags)]}, according to `llvm-readobj`."""
    names = ["HasReturn", "HasTailCall", "IsEHPad", "CanFallThrough", "HasIndirectBranch"]
    text = run(f"llvm-readobj-{version}", "--bb-addr-map", path).stdout
    functions = {}
    for key, value in re.findall(r"^ *([\w ]+): (\S+)$", text, re.MULTILINE):
        if key == "Name":
            blocks = functions[value] = []
        elif key == "Base Address":
            base = int(value, 16)
        elif key == "ID":
            block = [int(value), 0, 0, 0]
        elif key == "Offset":
            block[1] = base + int(value, 16)
        elif key == "Size":
            block[2] = int(value, 16)
        elif key in names:
            block[3] |= (value == "Yes") << names.index(key)
            if key == names[-1]:
                blocks.append(tuple(block))
    return functions
