"""Links by the cached recipe, and accepts the result only if a clean build would give the same."""

import os
from dataclasses import replace
from pathlib import Path

from linkorder.elf.file import ET_REL, ElfFile
from linkorder.errors import LinkOrderError
from linkorder.link.cache.cached_link import CachedLink
from linkorder.link.cache.fingerprint import Watchlist
from linkorder.link.cache.inputs import InputFile, changed_members
from linkorder.link.cache.live_code import code_names, new_code, save_live_code
from linkorder.link.cache.signatures import changed_files, changed_since, signatures_of
from linkorder.link.history import Outcome
from linkorder.link.recipe import Copy, Recipe
from linkorder.link.staging import Staging
from linkorder.link.trace import TRACE_OPTIONS, Input, gnu_ld_identity, read_inputs
from linkorder.program.placement import count_pages
from linkorder.support import messages
from linkorder.support.files import decode


class OutOfDate(LinkOrderError):
    """A clean build might differ from the cached link. The message says why."""


def reuse_link(staging: Staging, folder: Path, key: str) -> tuple[Recipe, Outcome] | None:
    """Leaves the ordered binary in the staging folder; or returns None if a full link is needed."""
    cached = CachedLink.load(folder)
    if cached is None:
        messages.detail("there is no cached link")
        return None
    try:
        if cached.key != key:
            raise OutOfDate("the command, the toolchain, the settings or the profile has changed")
        renewed = _relink(staging, cached, folder)
    except (LinkOrderError, FileNotFoundError) as reason:  # The full link explains real errors.
        messages.detail(f"the cached link is rejected: {reason}")
        staging.links_in_place = False
        return None
    if renewed != cached:
        renewed.save(folder)
    return renewed.recipe, renewed.outcome


def _relink(staging: Staging, cached: CachedLink, folder: Path) -> CachedLink:
    """Returns the cached link, brought up to date."""
    for path in changed_files(cached.watched):
        raise OutOfDate(f"{path} has changed")
    watchlist = Watchlist(cached.base_names)
    changed = {
        path: InputFile.of(path, old.shapes)
        for path, old in cached.inputs.items()
        if changed_files(old.signatures)
    }
    examined = _examine_inputs(changed, cached, watchlist) if changed else set()
    recipe = _renew_copies(cached, set(changed))
    copies = signatures_of(path for copy in recipe.copies for path in copy.files.values())

    staging.links_in_place = cached.links_in_place
    traced = recipe.with_options(*TRACE_OPTIONS, *["--verbose"] * bool(cached.linker_identity))
    traced.run(staging)
    _check_trace(staging.printed.stdout, cached, recipe)
    staging.printed = staging.printed._replace(stdout=b"")  # The cached link printed nothing else.
    inputs = cached.inputs | changed
    signatures = signatures_of(path for file in inputs.values() for path in file.signatures)
    for path in changed_since(signatures, staging.started):
        raise OutOfDate(f"{path} changed during the link")

    elf = ElfFile.open(staging.binary)
    symbols = watchlist.symbols_in(elf)
    if not cached.fingerprint.matches(elf, symbols):
        raise OutOfDate("the profiled functions have changed in name, size or sequence")
    names, watched = code_names(elf), cached.watched
    if (new_names := new_code(folder, names)) is not None:
        for name in set(new_names) - examined:
            raise OutOfDate(f"{decode(name)} is new to the binary, and its object wasn't examined")
        watched = watched | signatures_of([save_live_code(folder, names)])
    pages = count_pages((symbols[number].address, symbols[number].size) for number in cached.hot)
    return replace(
        cached,
        recipe=recipe,
        links_in_place=staging.links_in_place,
        outcome=replace(cached.outcome, pages_after=pages),
        inputs=inputs,
        copies=copies,
        watched=watched,
    )


def _examine_inputs(
    changed: dict[str, InputFile], cached: CachedLink, watchlist: Watchlist
) -> set[bytes]:
    """Checks the changed objects. Returns the names of their code."""
    from linkorder.link.cache.shapes import ExpectedShapes, find_change, load_shapes

    names = set()
    for path, new in changed.items():
        expected = load_shapes(new.shapes)
        for members in changed_members(path, cached.inputs[path], new):
            if not all(member.is_elf for member in members):
                raise OutOfDate(f"{path} has changed, and isn't ELF")
            name = os.path.basename(members[0].name)
            label = f"{path}({name})" if name else path
            files = (ElfFile(member.data, label, member.start, member.end) for member in members)
            objects = [elf for elf in files if elf.type == ET_REL]
            shapes = expected.get(name, ExpectedShapes([]))
            if change := find_change(
                objects, shapes, watchlist, cached.selected_names, cached.uses_size_classes
            ):
                raise OutOfDate(f"{label}: {change}")
            names |= {name for elf in objects for name in code_names(elf)}
    return names


def _renew_copies(cached: CachedLink, changed_inputs: set[str]) -> Recipe:
    damaged = set(changed_files(cached.copies))

    def renewed(copy: Copy) -> Copy:
        if copy.original not in changed_inputs and damaged.isdisjoint(copy.files.values()):
            return copy
        from linkorder.link.backends.copy_files import write_copy

        new = write_copy(copy)
        if list(new.names) != list(copy.names):
            raise OutOfDate(f"the profiled sections of {copy.original} have changed")
        return new

    return cached.recipe._replace(copies=list(map(renewed, cached.recipe.copies)))


def _check_trace(stdout: bytes, cached: CachedLink, recipe: Recipe) -> None:
    if gnu_ld_identity(stdout) != cached.linker_identity:
        raise OutOfDate("another linker ran")
    originals = recipe.originals
    read = (Input(originals.get(file, file), member) for file, member in read_inputs(stdout))
    trace = [traced for traced in dict.fromkeys(read) if traced.file]
    if trace != cached.trace:
        different = sorted(set(trace) ^ set(cached.trace))
        example = f", such as {'/'.join(filter(None, different[0]))}" if different else ""
        raise OutOfDate(f"the linker now reads other files{example}")
