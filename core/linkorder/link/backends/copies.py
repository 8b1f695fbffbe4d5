"""Gives sections unique names in copies of a link's inputs, where a linker needs that."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from linkorder.elf.archive import REGULAR_MAGIC, THIN_MAGIC, Member, read_members
from linkorder.elf.file import MAGIC, STT_SECTION, ElfFile
from linkorder.elf.rewrite import Parts, archive_with, renamed, thin_archive_with
from linkorder.link.backends.arrangement import Arrangement, Copy
from linkorder.link.backends.pieces import Piece, by_member, find_pieces, pieces_of
from linkorder.link.command import LinkCommand
from linkorder.link.probe import ProbeLink
from linkorder.program.model import InputSection
from linkorder.support.files import map_file


def rename_in_copies(
    arrangement: Arrangement,
    names: Mapping[InputSection, str],
    probe: ProbeLink,
    folder: Path,
    as_symbols: bool = False,
    section_type: int = 0,
) -> dict[InputSection, str]:
    """Makes the command link changed copies, and returns the names that units really got.

    `as_symbols` names each section's symbol instead of the section.
    """
    if probe.scripts.pin_paths:
        return {}
    given: dict[InputSection, str] = {}
    finder = _Finder(arrangement.command, probe)
    for container, pieces in pieces_of(names, probe.program, arrangement.resizable).items():
        spellings, search = finder.spellings(container), finder.search_option(container)
        if not (spellings or search or probe.lto.accepts_copy_of(container)):
            continue
        # The file name stays, because scripts and `--exclude-libs` go by it.
        path = folder / "copies" / str(len(arrangement.copies)) / os.path.basename(container)
        # Twins that nothing tells apart share the first one's name.
        new_names = {piece: names[unit] for unit, piece in reversed(pieces.items())}
        rows = [(*piece, name) for piece, name in new_names.items()]
        copy = Copy(container, str(path), as_symbols, section_type, rows, {})
        found = write_copy(copy)
        copy.names[:] = [(*piece, new_names[piece]) for piece in found]
        applied = set(found)
        arrangement.copies.append(copy)
        given |= {unit: new_names[piece] for unit, piece in pieces.items() if piece in applied}
        finder.replaced |= dict.fromkeys(spellings, str(path))
        if search:
            arrangement.command = arrangement.command.with_first(f"{search}{path.parent}")
            arrangement.watched += finder.rivals(container)
            # A script may name the file by its path, as glibc's `libc.so` does.
            arrangement.uncertain.update(pieces)
    arrangement.uncertain.update(unit for unit, name in given.items() if name != names[unit])
    arrangement.command = arrangement.command.edited(lambda w, _: finder.replaced.get(w, w))
    return given


class _Finder:
    """How the command comes by each input."""

    def __init__(self, command: LinkCommand, probe: ProbeLink) -> None:
        self.replaced: dict[str, str] = {}
        self._command = command
        self._options = set(command.options())
        self._words: dict[str, list[str]] = {}
        for word in self._options:
            if not word.startswith("-") and os.path.isfile(word):
                self._words.setdefault(os.path.realpath(word), []).append(word)
        self._loaded = set(re.findall(r"(?m)^(?:trace: )?(.+?\.(?:a|so))(?:[.(].*)?$", probe.log))

    def spellings(self, container: str) -> list[str]:
        return self._words.get(os.path.realpath(container), [])

    def search_option(self, container: str) -> str | None:
        """The option for a folder in which a search would find the copy, and change no more."""
        name, is_named = os.path.basename(container), bool(self.spellings(container))
        if re.fullmatch(r".*crt.*\.o", name):
            return None if is_named or self._command.is_bare_linker else "-B"
        stem = name.removesuffix(".a")
        is_searched = not self._options.isdisjoint([f"-l{stem[3:]}", f"-l:{name}"])
        if stem == name or (is_named and not is_searched):
            return None
        # Our folder comes first, so it would hide any other library of this name.
        same_name = (p for p in self._loaded if os.path.basename(p) in (name, f"{stem}.so"))
        real = os.path.realpath(container)
        others = (p for p in same_name if " " not in p or os.path.exists(p))
        return None if any(os.path.realpath(path) != real for path in others) else "-L"

    def rivals(self, container: str) -> list[str]:
        """The files that a later search would prefer, should they appear."""
        folder, name = os.path.split(container)
        names = [name, name.removesuffix(".a") + ".so"] if name.endswith(".a") else []
        paths = (os.path.join(f, n) for f in [*self._command.search_folders, folder] for n in names)
        return [path for path in paths if not os.path.exists(path)]


def renew_copy(copy: Copy) -> bool:
    """Copies a changed input again. False if its pieces are no longer the same, in order."""
    return write_copy(copy) == [Piece(*row[:4]) for row in copy.names]


def write_copy(copy: Copy) -> list[Piece]:
    """Returns the pieces that got their names, in the input's order."""
    writer, path, data = _Writer(copy), Path(copy.path), map_file(Path(copy.original))
    path.parent.mkdir(parents=True, exist_ok=True)
    if data[:8] == REGULAR_MAGIC:
        members = read_members(Path(copy.original), data)
        parts = archive_with(data, {m.start: new for m in members if (new := writer.changed(m))})
    elif data[:8] == THIN_MAGIC:
        parts = thin_archive_with(data, writer.copy_thin_members())
    else:
        parts = writer.changed(Member("", data, 0, len(data))) or [memoryview(data)]
    _write_anew(path, parts)
    return writer.applied


def _write_anew(path: Path, parts: Parts) -> None:
    """Whoever has mapped the old file still sees it."""
    path.unlink(missing_ok=True)
    with open(path, "wb") as file:
        file.writelines(parts)


class _Writer:
    def __init__(self, copy: Copy) -> None:
        self.applied: list[Piece] = []
        self._copy = copy
        self._names = {Piece(*row[:4]): row[4] for row in copy.names}
        self._wanted = by_member(self._names)

    def copy_thin_members(self) -> list[str]:
        archive = Path(self._copy.original)
        paths: list[str] = []
        self._copy.members.clear()
        for member in read_members(archive, map_file(archive)):
            path = original = archive.parent / member.name
            if content := self.changed(member):
                path = Path(self._copy.path).parent / str(len(paths)) / original.name
                path.parent.mkdir(exist_ok=True)
                _write_anew(path, content)
                self._copy.members[str(original)] = str(path)
            paths.append(str(path.absolute()))
        return paths

    def changed(self, member: Member) -> Parts | None:
        name = os.path.basename(member.name)
        if name not in self._wanted or member.data[member.start : member.start + 4] != MAGIC:
            return None
        elf = ElfFile(member.data, f"{self._copy.original}({name})", member.start, member.end)
        found = find_pieces(elf, name, self._wanted[name])
        if not self._copy.as_symbols:
            self.applied += [found[index] for index in sorted(found)]
            sections = {index: self._names[piece] for index, piece in found.items()}
            return renamed(elf, sections, {}, self._copy.section_type)
        symbols = {
            number: found[symbol[3]]
            for number, symbol in enumerate(elf.symbols)
            if symbol[1] == STT_SECTION and symbol[3] in found
        }
        self.applied += symbols.values()
        return renamed(elf, {}, {number: self._names[piece] for number, piece in symbols.items()})
