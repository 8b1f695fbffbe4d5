"""`blocks: true`: lays out the basic blocks of hot functions. `linkorder.blocks` does the work.

The stage builds with a map of each function's blocks, and counts how the `train` commands move
between them. The project is then built again with the layout. With LTO both builds are only links,
because that is where the code is generated.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from linkorder.blocks import flags as block_flags
from linkorder.blocks.branch_files import has_branches, read_branch_files
from linkorder.blocks.counting import SLOWDOWN, check_valgrind, counting
from linkorder.blocks.edges import Counts
from linkorder.blocks.layout_file import read_summary
from linkorder.blocks.requirements import check_requirements, counting_link_flags
from linkorder.blocks.stage import laying_out
from linkorder.build.compilers import CCompiler, linker_choice
from linkorder.build.flags import Flags, StageFlags, wanted_stages
from linkorder.build.stages.stage import MeasuringStage, digest_of, run_training
from linkorder.config import Settings
from linkorder.link.history import LastLink
from linkorder.recorder.workload import Runner
from linkorder.support import messages

_NO_OTHER_SPLITTING = "-fno-split-machine-functions"
"""Otherwise PGO would split the same functions, by its less exact counts."""


class Blocks(MeasuringStage):
    setting = "blocks"

    def check(self) -> None:
        must_count = any(map(_needs_counting, self.entries.values()))
        compiler = self.build.compiler
        if isinstance(compiler, CCompiler):
            check_requirements(compiler.command, self.build.toolchain.flags, must_count)
        else:
            compiler.check_blocks()
            if must_count:
                check_valgrind()
        if must_count:
            super().check()

    def tools(self) -> str:
        links_generate_code = self._has_own_lto or "lto" in wanted_stages(self.build.config)
        return (
            f"{super().tools()} LTO {self.build.linker}" if links_generate_code else super().tools()
        )

    def inputs(self, earlier: Flags) -> object:
        code = [(name, own.compile, own.inputs) for name, own in earlier.items()]
        files = [path for settings in self.entries.values() for path in _branch_files(settings)]
        return super().inputs(earlier), code, self._has_own_lto, list(map(digest_of, files))

    @contextmanager
    def run(self, earlier: Flags) -> Iterator[StageFlags]:
        with laying_out(self.folder) as files:
            self.say("building with a map of the blocks")
            mapped = self._flags_for(files.empty_layout, earlier)
            if isinstance(compiler := self.build.compiler, CCompiler):
                driver = [*compiler.command, *linker_choice(self.build.toolchain.link_flags)]
                mapped = replace(mapped, link=counting_link_flags(driver))
            with self.temporary_build(earlier | {self.setting: mapped}) as variables:
                counts = self._read_branch_files() | self._count(variables)
            with messages.progress("laying out the blocks"):
                layout = files.write_layout(counts)
            summary = read_summary(layout)
            self.say(
                f"laid out {messages.count(summary.functions, 'function')}; "
                f"hot code {summary.bytes_before:,} -> {summary.bytes_after:,} bytes"
            )
            yield self._flags_for(layout, earlier)

    def _count(self, variables: Mapping[str, str]) -> Counts:
        """Runs the `train` commands. A library without any is counted in those of other targets."""
        if not any(map(_needs_counting, self.entries.values())):
            return {}
        links = [link for link, settings in self.targets() if _needs_counting(settings)]
        workloads = self.workloads()
        symbols = {Path(link.output): _symbols_of(link) for link in links}
        self.say(f"counting under Valgrind, which is about {SLOWDOWN} times slower")
        with counting(symbols, symbols) as session:
            for workload in workloads:
                patient = replace(workload, timeout=workload.timeout * SLOWDOWN)
                run_training(Runner(patient, variables, session.command))
            with messages.progress("reading the counts"):
                return session.counts()

    def _read_branch_files(self) -> Counts:
        counts: Counts = {}
        for link, settings in self.targets():
            if files := _branch_files(settings):
                counts |= read_branch_files(files, Path(link.output), _symbols_of(link))
        return counts

    def _flags_for(self, layout: Path, earlier: Flags) -> StageFlags:
        compiler = self.build.compiler
        if not isinstance(compiler, CCompiler):
            return StageFlags(compiler.block_flags(layout), result=str(layout))
        compile_flags, link_flags = [], []
        if not self._has_own_lto:
            compile_flags = [*block_flags.compile_flags(layout), _NO_OTHER_SPLITTING]
        if self._has_own_lto or "lto" in earlier:
            is_lld = compiler.links_with_lld(self.build.toolchain.link_flags)
            link_flags = [*block_flags.lto_link_flags(layout, is_lld), _NO_OTHER_SPLITTING]
        return StageFlags(compile_flags, lto_link=link_flags, result=str(layout))

    @property
    def _has_own_lto(self) -> bool:
        """Whether the project compiles for LTO by itself, and not through `lto: true`."""
        if "lto" in wanted_stages(self.build.config):
            return False
        return any(flag.startswith("-flto") for flag in self.build.toolchain.flags)


def _branch_files(settings: Settings) -> list[Path]:
    """The profiles with branch counts that stand in for `train` commands."""
    if settings.train:
        return []
    return [path for path in settings.profile if path.is_file() and has_branches(path)]


def _needs_counting(settings: Settings) -> bool:
    return not _branch_files(settings)


def _symbols_of(link: LastLink) -> Path:
    symbols = Path(link.symbols)
    return symbols if symbols.exists() else Path(link.output)
