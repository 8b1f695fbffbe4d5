"""Builds one program in every way that `speed.py` times. A binary that exists isn't made again.

linkorder's builds go through the same functions as `linkorder build`, which itself can't drive
these programs' Makefiles.
"""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

import peers
import programs
from linkorder.blocks.address_map import read_address_map
from linkorder.blocks.ageing import with_current_layout
from linkorder.blocks.counting import counting
from linkorder.blocks.edges import BinaryCounts
from linkorder.blocks.flags import lto_link_flags
from linkorder.blocks.layout_file import save_compiler_list
from linkorder.blocks.matching import definitions_of, matching_orders
from linkorder.blocks.stage import laying_out
from linkorder.elf.file import ElfFile
from programs import Built, run
from rebuild import rebuild
from variants import link_ordered

_KEEP_RELOCATIONS = "-Wl,--emit-relocs"  # BOLT needs them. They change no code.


class Builds:
    def __init__(self, name: str, work: Path) -> None:
        self.plain = programs.build(name, work)
        self._folder = work / name

    def path(self, build: str) -> Path:
        return self.plain.home / f"with-{build.replace(' ', '')}"

    def binary(self, build: str) -> Path:
        path = self.path(build)
        if not path.exists():
            partial = path.with_name(f"{path.name}-partial")
            RECIPES[build](self, partial)
            partial.rename(path)
        return path

    def link_plain(self, output: Path) -> None:
        self._link(self.plain, output, _KEEP_RELOCATIONS)

    def link_cdsort(self, output: Path) -> None:
        graph = self._folder / "calls.txt"
        peers.exact_call_graph(self.plain.train, self.binary("plain"), graph)
        self._link(self.plain, output, *peers.call_graph_options(graph, "cdsort"))

    def link_order(self, output: Path) -> None:
        link_ordered(self.plain, output)

    def link_blocks(self, output: Path) -> None:
        """Only the files with hot code are compiled again."""
        with laying_out(self._folder / "blocks") as stage:
            layout = stage.write_layout({output: self.count_blocks(self.binary("plain"))})

        def flags_for(plain_object: Path) -> list[str]:
            functions = read_address_map(ElfFile.open(plain_object))
            orders = matching_orders(layout, definitions_of(functions))
            path = save_compiler_list(self._folder / "compiler", orders)
            return [f"-fbasic-block-sections=list={path}"] if orders else []

        link_ordered(rebuild(self.plain, self._folder, flags_for), output)

    def link_pgo(self, output: Path) -> None:
        flags = [self._use_profile, "-fsplit-machine-functions", "-Wno-backend-plugin"]
        link_ordered(rebuild(self.plain, self._folder, lambda _: flags), output)

    def link_thin_lto(self, output: Path) -> None:
        self._link(self._bitcode, output, _KEEP_RELOCATIONS, "-Wl,--lto-basic-block-address-map")

    def link_all_three(self, output: Path) -> None:
        with laying_out(self._folder / "lto-blocks") as stage:
            layout = stage.write_layout({output: self.count_blocks(self.binary("PGO + ThinLTO"))})
            flags = lto_link_flags(layout, is_lld=True)
            link = with_current_layout([*self._bitcode.link, *flags, f"-o{output}"])
        link.remove(f"-o{output}")
        link_ordered(self._bitcode._replace(link=link), output)

    def link_gcc_for_bolt(self, output: Path) -> None:
        """BOLT's manual asks that GCC not split functions."""
        self._link(self._gcc, output, _KEEP_RELOCATIONS, "-fno-reorder-blocks-and-partition")

    def link_gcc_order(self, output: Path) -> None:
        link_ordered(self._gcc, output)

    def bolt(self, build: str, output: Path) -> None:
        counters = self.path("counters")
        instrument, rewrite = peers.bolt_commands(self.binary(build), counters, output)
        run(self._folder, *instrument)
        self.plain.train.run(counters)
        run(self._folder, *rewrite)
        counters.unlink()

    def count_blocks(self, binary: Path) -> BinaryCounts:
        with counting([binary]) as session:
            _, valgrind = session.command([], self._folder)
            self.plain.train.run(binary, valgrind)
            return session.counts()[binary]

    @cached_property
    def _use_profile(self) -> str:
        counts, merged = self._folder / "counts", self._folder / "merged.profdata"
        if not merged.exists():
            self._train([f"-fprofile-generate={counts}", "-fprofile-update=atomic"], gcc=False)
            run(self._folder, "llvm-profdata-19", "merge", "-o", merged, counts)
        return f"-fprofile-use={merged}"

    @cached_property
    def _bitcode(self) -> Built:
        flags = [self._use_profile, "-Wno-backend-plugin", "-flto=thin"]
        built = rebuild(self.plain, self._folder, lambda _: flags)
        return built._replace(link=[*built.link, "-O2", "-flto=thin", _THIN_LTO_JOBS])

    @cached_property
    def _gcc(self) -> Built:
        counts = self._folder / "gcc-counts"
        if not counts.exists():
            self._train([f"-fprofile-generate={counts}"], gcc=True)
        flags = [f"-fprofile-use={counts}", "-fprofile-correction", "-flto"]
        built = rebuild(self.plain, self._folder, lambda _: flags, gcc=True)
        return built._replace(link=[*built.link, "-O2", f"-flto={programs.JOBS}"])

    def _train(self, flags: list[str], gcc: bool) -> None:
        counters = self.path("counters")
        self._link(rebuild(self.plain, self._folder, lambda _: flags, gcc=gcc), counters, *flags)
        self.plain.train.run(counters)
        counters.unlink()

    @staticmethod
    def _link(built: Built, output: Path, *options: str) -> None:
        run(built.link_folder, *built.link, *options, "-o", output)


_THIN_LTO_JOBS = f"-flto-jobs={programs.JOBS}"

RECIPES: dict[str, Callable[[Builds, Path], None]] = {
    "plain": Builds.link_plain,
    "CDSort": Builds.link_cdsort,
    "order": Builds.link_order,
    "BOLT": lambda builds, output: builds.bolt("plain", output),
    "blocks": Builds.link_blocks,
    "pgo": Builds.link_pgo,
    "PGO + ThinLTO": Builds.link_thin_lto,
    "PGO + ThinLTO + BOLT": lambda builds, output: builds.bolt("PGO + ThinLTO", output),
    "pgo + lto + blocks": Builds.link_all_three,
    "GCC PGO + LTO": Builds.link_gcc_for_bolt,
    "GCC PGO + LTO + BOLT": lambda builds, output: builds.bolt("GCC PGO + LTO", output),
    "GCC pgo + lto": Builds.link_gcc_order,
}
"""Lower-case names are linkorder's settings, and those builds are all ordered too."""
