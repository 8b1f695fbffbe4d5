"""Plans an ordered link, runs it, and checks the binary that comes of it."""

import json
import os
import shutil
from importlib import import_module
from pathlib import Path

from linkorder.config import Settings
from linkorder.elf.file import STT_FUNC, ElfFile, string_at
from linkorder.elf.functions import Function
from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement
from linkorder.link.backends.pieces import ANY_SIZE, pieces_of
from linkorder.link.cache.cached_link import CachedLink, stamps_of
from linkorder.link.cache.fingerprint import Fingerprint
from linkorder.link.cache.order import cached_order
from linkorder.link.cache.size_classes import Leeway
from linkorder.link.history import Outcome
from linkorder.link.probe import ProbeLink
from linkorder.link.stage import Stage
from linkorder.ordering.binding import Binding
from linkorder.ordering.evidence import SECTIONS, Evidence
from linkorder.profile.names import base_name, is_demangled
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of, open_sources
from linkorder.program.placement import count_pages, in_place, locate_functions
from linkorder.support.messages import count

MAX_MISPLACED_SHARE = 0.05

_BACKENDS = {"lld": "lld", "GNU ld": "gnu_ld", "gold": "gold", "mold": "mold"}
# Every program runs these, and they aren't the user's.
_RUNTIME_SECTIONS = (".init", ".fini")


def make_plan(
    stage: Stage, probe: ProbeLink, evidence: Evidence, settings: Settings, folder: Path
) -> CachedLink:
    """Leaves the checked binary on the stage. `folder` takes the files that the plan reads."""
    algorithm, clusters = cached_order(evidence.binding, settings, folder)
    order = evidence.binding.sections_of(clusters)
    leeway = Leeway(evidence.binding, settings.algorithm)
    boot = _own_boot_code(stage, probe)
    entry = [unit for unit in boot if probe.elf.entry == probe.section.address]
    wanted = list(dict.fromkeys([*entry, *order])) if order else []

    def link(arrangement: Arrangement) -> CachedLink:
        _arrange(arrangement, probe, folder)
        plan = _plan_of(arrangement, probe, evidence, algorithm)
        stage.lto.use_copies({copy.original: copy.path for copy in plan.copies})
        plan.run(stage)
        elf = ElfFile.open(stage.binary)
        if entry and not any(section.address == elf.entry for section in elf.sections):
            raise LinkOrderError("its entry point would no longer be at the start of its code")
        if arrangement.check:
            arrangement.check(elf)
        symbols = plan.namesakes(elf)
        block = _check_order(plan.outcome, arrangement, evidence.binding, order, elf, symbols)
        if block and not boot:  # Only a plain link shows whether boot code has to be first.
            plan.fingerprint = Fingerprint.of(symbols, block, leeway.is_exact)
            _note_inputs(plan, arrangement, probe, evidence)
        return plan

    first = Arrangement(stage.command, wanted, leeway.resizable, may_take_shortcut=True)
    try:
        return link(first)
    except LinkOrderError:
        if not first.is_shortcut:
            raise
    return link(Arrangement(stage.command, wanted, leeway.resizable, may_take_shortcut=False))


def _own_boot_code(stage: Stage, probe: ProbeLink) -> list[InputSection]:
    """It is often just the first object, and is started by its address."""
    unit = probe.program.section_at(probe.elf.entry)
    if stage.command.is_shared or not unit:
        return []
    return [unit] if unit.movable and "crt1" not in os.path.basename(unit.source) else []


def _arrange(arrangement: Arrangement, probe: ProbeLink, folder: Path) -> None:
    shutil.rmtree(folder / "copies", ignore_errors=True)
    if arrangement.placed:
        backend = import_module(f"linkorder.link.backends.{_BACKENDS[probe.linker]}")
        backend.arrange(arrangement, probe, folder)
        if not arrangement.placed:
            raise LinkOrderError(
                f"{probe.linker} can't move any of the profiled code; "
                "compile it before the link, with -ffunction-sections"
            )


def _plan_of(
    arrangement: Arrangement, probe: ProbeLink, evidence: Evidence, algorithm: str
) -> CachedLink:
    return CachedLink(
        command=list(arrangement.command.words),
        copies=arrangement.copies,
        written=arrangement.written,
        joins_text=arrangement.joins_text,
        stems=_stems(evidence.binding, arrangement.placed),
        outcome=Outcome(
            ordered=True,
            algorithm=algorithm,
            linker=probe.linker,
            source=evidence.source,
            match_share=evidence.match_share,
            warnings=evidence.warnings + _coarse_code(arrangement.placed, probe.program),
        ),
    )


def _stems(binding: Binding, placed: list[InputSection]) -> str | None:
    names = [function.name for function in binding.profile.functions]
    # Tools that name modules may also give `f` for every overload of `f(...)`.
    is_loose = (
        wanted.module and wanted.name not in binding.program.by_name and found
        for wanted, found in zip(binding.profile.functions, binding.matches, strict=True)
    )
    if any(map(is_demangled, names)) or any(is_loose):
        return None
    names += [function.name for functions in binding.matches for function in functions]
    names += [f.name for unit in placed for f in binding.program.functions_in(unit)[:1]]
    return "\0".join(sorted(set(map(base_name, names))))


def _check_order(
    outcome: Outcome,
    arrangement: Arrangement,
    binding: Binding,
    order: list[InputSection],
    elf: ElfFile,
    symbols: list[Function],
) -> range:
    """Checks that the order took effect, and completes `outcome`. Returns the code's addresses."""
    program = binding.program
    firsts = {
        unit: found[0] for unit in arrangement.placed if (found := program.functions_in(unit))
    }
    units = list(firsts)
    located = locate_functions(program, symbols, arrangement.placed)
    addresses = [located.get(f) for f in firsts.values()]
    starts = [
        None if address is None else address - (first.address - unit.address)
        for address, (unit, first) in zip(addresses, firsts.items(), strict=True)
    ]
    good = in_place(starts, [unit.size for unit in units], _strangers(elf, program, units, starts))
    placed = {units[index] for index in good}
    misplaced = len(firsts.keys() - placed - arrangement.uncertain)
    if misplaced > MAX_MISPLACED_SHARE * len(units) or len(good) < min(len(units), 2):
        raise LinkOrderError(
            f"the order had no full effect: {outcome.linker} put {len(units) - len(good):,} "
            f"of {count(len(units), 'section')} elsewhere"
        )

    hot = list({f.address: f for functions in binding.matches for f in functions}.values())
    hot_units = [unit for function in hot if (unit := program.section_at(function.address))]
    left = set(order) - placed
    shifts = {units[index]: (starts[index] or 0) - units[index].address for index in good}
    # A name may have a cold twin, so it finds only the functions that weren't placed.
    after = [
        (f.address + shifts[unit] if (unit := program.section_at(f.address)) in shifts else at, f)
        for at, f in zip(map(located.get, hot), hot, strict=True)
    ]
    outcome.functions_placed = sum(unit in placed for unit in hot_units)
    outcome.functions_left = sum(
        unit in left or not (unit.movable or unit.name in _RUNTIME_SECTIONS) for unit in hot_units
    )
    outcome.pages_before = count_pages((f.address, f.size) for f in hot)
    outcome.pages_after = count_pages((at, f.size) for at, f in after if at is not None)
    if not good:
        return range(0)
    return range(starts[good[0]] or 0, (starts[good[-1]] or 0) + units[good[-1]].size)


def _strangers(
    elf: ElfFile, program: Program, units: list[InputSection], starts: list[int | None]
) -> list[int]:
    """Functions among the ordered ones, less twins that had to come along and linker stubs."""
    found = {start for start in starts if start is not None}
    low, high = min(found, default=0), max(found, default=0)
    own = {function.name for unit in units for function in program.functions_in(unit)}
    return sorted(
        value
        for name, info, _, _, value, _ in elf.symbols
        if low < value < high and info & 15 == STT_FUNC and value not in found
        if (text := string_at(elf.symbol_names, name)) not in own and text in program.by_name
    )


def _note_inputs(
    plan: CachedLink, arrangement: Arrangement, probe: ProbeLink, evidence: Evidence
) -> None:
    """Notes what the next link has to look at before it can reuse the plan."""
    program = probe.program
    profiled = (unit for node in evidence.binding.nodes for unit in node)
    plan.pieces = {
        container: json.dumps([piece for piece in pieces.values() if piece.size != ANY_SIZE])
        for container, pieces in pieces_of(profiled, program, arrangement.resizable).items()
        if not container.startswith(str(probe.lto.folder))
    }
    watched = [*arrangement.watched, *probe.scripts.files, *plan.written]
    # Generated objects go with the stage, and take a plan that depends on them along.
    watched += [copy.original for copy in plan.copies if copy.original not in plan.pieces]
    if evidence.source == SECTIONS:
        watched += filter(None, map(container_of, program.sources))
    plan.watched = stamps_of(watched)
    plan.pins = bool(arrangement.pinning_inputs)
    plan.stamp_inputs([*plan.pieces, *arrangement.pinning_inputs])


def _coarse_code(placed: list[InputSection], program: Program) -> list[str]:
    """Objects without function sections move whole. Only the build's own can be mended."""
    sources = [
        unit.source
        for unit in placed
        if unit.name == ".text"
        and (_is_built_here(unit.source) or not container_of(unit.source))
        and len({function.address for function in program.functions_in(unit)}) > 1
    ]
    # Compilers leave a `.comment`, and no flag splits assembly code.
    assembled = {
        source
        for source, elf in open_sources(sources)
        if ".comment" not in map(elf.section_name, elf.sections)
    }
    sources = [source for source in dict.fromkeys(sources) if source not in assembled]
    if not sources:
        return []
    return [
        f"{count(len(sources), 'object')} moved whole, for want of -ffunction-sections, "
        f"such as {Path(sources[0]).name}"
    ]


def _is_built_here(source: str) -> bool:
    return not os.path.isabs(source) or source.startswith(os.path.join(os.getcwd(), ""))
