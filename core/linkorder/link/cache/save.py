"""Notes what the next link has to check before it can reuse this one."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from linkorder.algorithms import BUILT_IN
from linkorder.config import Settings
from linkorder.elf.functions import Function
from linkorder.link.cache.cached_link import CachedLink
from linkorder.link.cache.fingerprint import Fingerprint, Watchlist
from linkorder.link.cache.inputs import InputFile
from linkorder.link.cache.live_code import code_names, save_live_code
from linkorder.link.cache.shapes import ExpectedShapes, Shape, dump_shapes
from linkorder.link.cache.signatures import changed_since, signatures_of
from linkorder.link.constraints import own_entry_code
from linkorder.link.ordered import OrderedLink
from linkorder.link.probe import ProbeLink
from linkorder.link.staging import Staging
from linkorder.link.trace import failed_searches, gnu_ld_identity
from linkorder.ordering.binding import Binding
from linkorder.ordering.compute import uses_size_classes
from linkorder.ordering.evidence import SECTIONS, Evidence
from linkorder.profile.names import base_name, may_match_other_base_names
from linkorder.program.model import InputSection
from linkorder.program.objects import container_of, member_of
from linkorder.support import messages

_LINKERS_OWN_CODE = ("<", "linker stubs")


def save_link(
    staging: Staging,
    probe: ProbeLink,
    evidence: Evidence,
    link: OrderedLink,
    settings: Settings,
    folder: Path,
    key: str,
) -> None:
    if obstacle := _obstacle(staging, probe, settings):
        messages.detail(f"the link isn't cached, because {obstacle}")
        return
    binding, recipe = evidence.binding, link.arrangement.recipe
    base_names = _base_names(binding, link.arrangement.placed)
    by_class = uses_size_classes(binding.problem, settings.algorithm)
    shapes = _expected_shapes(binding, link, base_names, by_class)
    files = dict.fromkeys(file for file, _ in probe.inputs)
    inputs = {file: InputFile.of(file, dump_shapes(shapes.get(file, {}))) for file in files}
    signatures = {
        path: signature for file in inputs.values() for path, signature in file.signatures.items()
    }
    watched = signatures_of([*probe.scripts.searched, *_rival_libraries(staging, probe, link)])
    if changed := changed_since(signatures | watched, staging.started):
        messages.detail(f"the link isn't cached, because {changed[0]} changed while it ran")
        return
    if evidence.source == SECTIONS:  # Every object holds a part of the profile.
        watched |= signatures

    joined_names = None if base_names is None else "\0".join(sorted(base_names))
    symbols = Watchlist(joined_names).symbols_in(link.elf)
    hot = {(f.name, link.addresses.get(f)) for functions in binding.matches for f in functions}
    program = probe.program
    placed = {
        link.addresses.get(f) for section in link.placed for f in program.functions_in(section)
    }
    ordered = [number for number, symbol in enumerate(symbols) if symbol.address in placed]
    exact = _needing_exact_sizes(symbols, binding, by_class)
    live_code = save_live_code(folder, code_names(link.elf))
    CachedLink(
        key=key,
        recipe=recipe,
        links_in_place=staging.links_in_place,
        outcome=link.outcome,
        trace=probe.inputs,
        linker_identity=gnu_ld_identity(probe.printed.stdout),
        watched=watched | signatures_of([*recipe.written, live_code]),
        inputs=inputs,
        copies=signatures_of(path for copy in recipe.copies for path in copy.files.values()),
        base_names=joined_names,
        selected_names=[
            section.name
            for section in link.arrangement.placed
            if program.name_counts[section.name] == 1 and section.name != ".text"
            if not program.is_named_after_function(section)
        ],
        uses_size_classes=by_class,
        fingerprint=Fingerprint.of(link.elf, symbols, exact, ordered[:1] + ordered[-1:]),
        hot=[n for n, symbol in enumerate(symbols) if (symbol.name, symbol.address) in hot],
    ).save(folder)


def _obstacle(staging: Staging, probe: ProbeLink, settings: Settings) -> str | None:
    """Why the checks of a relink couldn't vouch for this link."""
    sources = (s for s in probe.program.sources if not s.startswith(_LINKERS_OWN_CODE))
    if probe.lto.objects() or not all(map(container_of, sources)):
        return "it uses LTO or compiles sources"
    if probe.markers or own_entry_code(probe):
        return "only a probe link shows where its markers or its entry code have to be"
    if settings.algorithm not in BUILT_IN:
        return "its algorithm is a plug-in, whose code may change at any time"
    if staging.printed.stdout:
        return "what it prints would be mixed with the linker's trace"
    return None


def _base_names(binding: Binding, placed: list[InputSection]) -> set[str] | None:
    """The base name of every symbol that the order depends on. None if that can't be told."""
    program, wanted = binding.program, binding.profile.functions
    for function, found in zip(wanted, binding.matches, strict=True):
        # Tools that name modules may also give `f` for every overload of `f(...)`.
        is_loose = function.module and found and function.name not in program.by_name
        if is_loose or may_match_other_base_names(function.name):
            return None
    names = {"main", *(function.name for function in wanted)}
    names.update(function.name for functions in binding.matches for function in functions)
    names.update(function.name for section in placed for function in program.functions_in(section))
    return set(map(base_name, names))


def _expected_shapes(
    binding: Binding, link: OrderedLink, base_names: set[str] | None, by_class: bool
) -> dict[str, dict[str, ExpectedShapes]]:
    """The shapes of the profiled and the ordered sections, by file and then by member."""
    program = binding.program
    profiled = (program.section_at(f.address) for functions in binding.matches for f in functions)
    by_source: dict[str, list[Shape]] = {}
    for section in dict.fromkeys([*filter(None, profiled), *link.order.sections]):
        functions = program.functions_in(section)
        watched = [f for f in functions if base_names is None or base_name(f.name) in base_names]
        shape = Shape.of(section.name, section.address, section.size, watched, by_class)
        by_source.setdefault(section.source, []).append(shape)
    grouped = {section.source for group in link.order.groups for section in group}
    expected: dict[str, dict[str, ExpectedShapes]] = {}
    for source, shapes in by_source.items():
        if container := container_of(source):
            # Members of a thin archive may differ only in their folders.
            members = expected.setdefault(container, {})
            earlier = members.get(member := member_of(source, container), ExpectedShapes([]))
            has_neighbours = earlier.has_neighbours or source in grouped
            members[member] = ExpectedShapes(earlier.shapes + shapes, has_neighbours)
    return expected


def _needing_exact_sizes(symbols: list[Function], binding: Binding, by_class: bool) -> list[int]:
    if not by_class:
        return list(range(len(symbols)))
    # A profile tells duplicate local symbols apart by their sizes.
    exact = {
        base_name(function.name) for function in binding.profile.functions if function.duplicate
    }
    for node in binding.nodes:
        if len(node) > 1:  # Its size class is that of a sum.
            exact.update(base_name(f.name) for s in node for f in binding.program.functions_in(s))
    return [number for number, symbol in enumerate(symbols) if base_name(symbol.name) in exact]


def _rival_libraries(staging: Staging, probe: ProbeLink, link: OrderedLink) -> Iterator[str]:
    """The paths where a library could appear that a search would prefer to one that we copied.

    The trace can't show such a library, since the folder of our copy is searched first.
    """
    searched = link.arrangement.recipe.searched
    if not searched:
        return
    sysroot = "".join(staging.linker_command.values_of("sysroot")[-1:])
    folders = [
        re.sub(r"^(?:=|\$SYSROOT)", lambda _: sysroot, f)
        for f in staging.linker_command.search_folders
    ]
    folders += map(os.path.dirname, failed_searches(b"".join(probe.printed)))
    for library in searched:
        own_folder, name = os.path.split(library)
        for folder in dict.fromkeys([*folders, own_folder]) if name.endswith(".a") else ():
            for rival in (name, name.removesuffix(".a") + ".so"):
                path = os.path.join(folder, rival)
                if not (os.path.exists(path) and os.path.samefile(path, library)):
                    yield path
