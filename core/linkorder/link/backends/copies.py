"""Gives sections names of their own, in copies of a link's inputs, where a linker needs that."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from linkorder.link.backends.copy_files import write_copy
from linkorder.link.backends.input_lists import listed_inputs, with_inputs_replaced
from linkorder.link.command import Argument, LinkCommand
from linkorder.link.probe import ProbeLink
from linkorder.link.recipe import Copy, NewName, Recipe, SectionKey
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of, member_of


class Renaming(NamedTuple):
    recipe: Recipe
    """It links the copies in place of the originals."""
    names: dict[InputSection, NewName]
    """The names that sections really got. One whose input can't be replaced is missing."""
    uncertain: set[InputSection]


def rename_in_copies(
    recipe: Recipe, names: Mapping[InputSection, NewName], probe: ProbeLink, folder: Path
) -> Renaming:
    if probe.scripts.pin_paths or not names:
        return Renaming(recipe, {}, set())
    routes = _Routes(recipe.command, probe)
    copies: list[Copy] = []
    given: dict[InputSection, NewName] = {}
    uncertain: set[InputSection] = set()
    search_options = {}
    for container, keys in _keys_by_container(names, probe.program).items():
        search_option = routes.search_option(container)
        if search_option == "-B" and "%" in str(folder):  # GCC would expand it.
            continue
        if not (
            search_option or routes.is_named(container) or probe.lto.accepts_copy_of(container)
        ):
            continue
        # The file name stays, because scripts and `--exclude-libs` go by it.
        path = folder / "copies" / str(len(copies)) / os.path.basename(container)
        # Sections that no key tells apart all get the first one's name.
        wanted = {key: names[section] for section, key in reversed(keys.items())}
        copy = write_copy(Copy(container, str(path), wanted, {}))
        copies.append(copy)
        given |= {section: copy.names[key] for section, key in keys.items() if key in copy.names}
        if search_option:
            search_options[container] = f"{search_option}{path.parent}"
            # A script may name the original by its path, as glibc's `libc.so` does.
            uncertain.update(keys)
    uncertain.update(section for section, name in given.items() if name != names[section])
    recipe = recipe._replace(
        command=recipe.command.with_first(*search_options.values()),
        copies=copies,
        searched=list(search_options),
    )
    return Renaming(_use_copies(recipe, routes, folder), given, uncertain)


class _Routes:
    """The ways in which a command leads the linker to its inputs."""

    def __init__(self, command: LinkCommand, probe: ProbeLink) -> None:
        self._command = command
        self.real_paths = {path: os.path.realpath(path) for path in command.inputs}
        """For each input that the command names."""
        traced = dict.fromkeys(file for file, _ in probe.inputs)
        self.lists = {name: listed_inputs(name, traced) for name in probe.scripts.input_lists}
        """For each script that lists inputs, the real path of each name in it."""
        listed = (path for paths in self.lists.values() for path in paths.values())
        self._named = {*self.real_paths.values(), *listed}
        self._libraries: dict[str, set[str]] = {}
        for file in traced:
            if library := re.fullmatch(r"(.+?)\.(?:a|so(?:\..*)?)", os.path.basename(file)):
                self._libraries.setdefault(library[1], set()).add(os.path.realpath(file))

    def is_named(self, container: str) -> bool:
        return os.path.realpath(container) in self._named

    def search_option(self, container: str) -> str | None:
        """`-L` or `-B`, if a folder given with it would lead to a copy and change nothing else."""
        name = os.path.basename(container)
        if re.fullmatch(r".*crt.*\.o", name):
            return None if self.is_named(container) or self._command.is_bare_linker else "-B"
        if not name.endswith(".a"):
            return None
        library = name.removesuffix(".a")
        spellings = library.removeprefix("lib"), f":{name}"
        is_searched = self._command.has_any([f"-l{spelling}" for spelling in spellings])
        if self.is_named(container) and not is_searched:
            return None
        # Our folder comes first, so it would hide any other library of this name.
        is_only = self._libraries.get(library, set()) <= {os.path.realpath(container)}
        return "-L" if is_only else None


def _use_copies(recipe: Recipe, routes: _Routes, folder: Path) -> Recipe:
    """Names the copies wherever the command or one of its scripts names an original."""
    copy_of = {os.path.realpath(copy.original): copy.path for copy in recipe.copies}
    replaced = {word: copy_of[real] for word, real in routes.real_paths.items() if real in copy_of}
    for number, (script, listed) in enumerate(routes.lists.items()):
        if not copy_of.keys().isdisjoint(listed.values()):
            path = folder / "copies" / f"inputs-{number}.ld"
            recipe = recipe.with_file(path, with_inputs_replaced(script, listed, copy_of), script)
            replaced[script] = str(path)

    def edit(argument: Argument) -> str:
        return replaced.get(argument.text, argument.text) if argument.is_input else argument.text

    return recipe._replace(command=recipe.command.edited(edit))


def _keys_by_container(
    sections: Iterable[InputSection], program: Program
) -> dict[str, dict[InputSection, SectionKey]]:
    """The sections' keys, by the file that holds them. Sections of deleted objects are left out.

    A key has a size or a function only where the name is ambiguous, so it outlasts most edits.
    """
    by_source: dict[str, list[InputSection]] = {}
    for section in sections:
        by_source.setdefault(section.source, []).append(section)
    repeated = [
        s for s in program.sections if s.source in by_source and program.name_counts[s.name] > 1
    ]
    same_name = Counter((s.source, s.name) for s in repeated)
    same_size = Counter((s.source, s.name, s.size) for s in repeated)
    keys: dict[str, dict[InputSection, SectionKey]] = {}
    for source, own in by_source.items():
        container = container_of(source)
        if container is None:
            continue
        member = member_of(source, container)
        for section in own:
            key = SectionKey(member, section.name)
            if same_name[source, section.name] > 1 or not section.size:
                key = key._replace(size=section.size)
            functions = program.functions_in(section)
            if same_size[source, section.name, section.size] > 1 and functions:
                key = key._replace(function=functions[0].name)
            keys.setdefault(container, {})[section] = key
    return keys
