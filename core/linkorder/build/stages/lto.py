"""`lto: true`: link-time optimisation, which inlines and prunes across source files."""

from collections.abc import Iterator
from contextlib import contextmanager

from linkorder.build.flags import Flags, StageFlags
from linkorder.build.stages.stage import Stage


class Lto(Stage):
    """It measures nothing, so its result is only its flags."""

    setting = "lto"

    def check(self) -> None:
        # A cross compiler may need flags that we don't know of to link even a test program.
        if self.build.toolchain.platform.can_run:
            self.build.compiler.check_lto(self.build.toolchain.link_flags)

    def tools(self) -> str:
        return f"{super().tools()} {self.build.linker}"

    def inputs(self, earlier: Flags) -> object:
        return sorted(self.entries)

    @contextmanager
    def run(self, earlier: Flags) -> Iterator[StageFlags]:
        compiler = self.build.compiler
        yield StageFlags(compiler.lto_flags(), compiler.lto_link_flags())
