"""Learns what a link is made of, by running it once with a map."""

from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import SHF_EXECINSTR, STB_GLOBAL, ElfFile, Section
from linkorder.elf.functions import Function, read_functions
from linkorder.errors import LinkOrderError
from linkorder.link.lto import Lto
from linkorder.link.maps import Row, identify_linker, input_sections
from linkorder.link.scripts import UserScripts, read_scripts
from linkorder.link.stage import Stage
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import is_text
from linkorder.support.files import decode, map_file

# `-z keep-text-section-prefix` splits `.text` into these.
_TEXT_PARTS = {f".text.{part}" for part in ("hot", "unknown", "unlikely", "startup", "exit")}
_PRINTS_MAP = ("-M", "--print-map", "-print-map", "--cref")


class ProbeLink(NamedTuple):
    linker: str
    program: Program
    binary: Path
    """The plain link's output, with its symbols."""
    elf: ElfFile
    section: Section
    """The output section that holds the code."""
    scripts: UserScripts
    lto: Lto
    log: str
    """The files that the linker read and, from GNU ld, its script."""


def probe_link(stage: Stage) -> ProbeLink:
    """Leaves the plain link's output on the stage."""
    map_path = stage.scratch / "probe.map"
    probe = stage.command.with_symbols().without("Map", "dependency-file", flags=_PRINTS_MAP)
    probe = probe.with_options(f"-Map={map_path}", "--no-demangle", "--trace", "--verbose")
    stage.run(probe, "the link failed with a map", LANGUAGE="C")  # GNU ld translates its maps.
    elf, text = ElfFile.open(stage.binary), map_file(map_path)
    linker = identify_linker(text)
    sections = {elf.section_name(s): s for s in elf.sections if s.flags & SHF_EXECINSTR and s.size}
    contents = {
        name: input_sections(
            text, linker, name, section.address, section.size, stage.lto.source_for
        )
        for name, section in sections.items()
    }
    map_path.unlink()
    if not contents:
        raise LinkOrderError("it has no code")
    main = ".text" if ".text" in contents else max(contents, key=lambda n: _text_size(contents[n]))
    scripts = read_scripts(stage.command, main)
    parts = {main, *([] if scripts.files else _TEXT_PARTS)}
    units = sorted(
        unit for name, rows in contents.items() for unit in _units(rows, name in parts, scripts)
    )
    log = decode(stage.printed[0])
    program = Program(units, read_functions(elf), _sources(units, log, stage.lto))
    _check_complete(program, sections[main])
    return ProbeLink(linker, program, stage.binary, elf, sections[main], scripts, stage.lto, log)


def _text_size(rows: list[Row]) -> int:
    return sum(size for _, size, section, _ in rows if is_text(section))


def _units(rows: list[Row], is_main: bool, scripts: UserScripts) -> list[InputSection]:
    """Code outside the main text section is there on purpose, and so is some code inside it."""
    units = [InputSection._make((*row, is_main and is_text(row[2]))) for row in rows]
    if is_main and (script := scripts.for_text):
        return [u._replace(movable=False) if not script.lets_move(u) else u for u in units]
    return units


def _sources(units: list[InputSection], log: str, lto: Lto) -> list[str]:
    rank = {line: number for number, line in enumerate(log.splitlines())}
    sources = dict.fromkeys([*(unit.source for unit in units), *lto.objects()])
    return sorted(sources, key=lambda source: rank.get(source, len(rank)))


def _check_complete(program: Program, section: Section) -> None:
    """Linkers don't report a map that a full disk cut short."""

    def address_inside(function: Function) -> int:
        inside = function.address < section.address + section.size
        return function.address if inside and function.size else 0

    last = max(
        map(address_inside, (f for f in program.functions if f.binding == STB_GLOBAL)), default=0
    )
    if last >= section.address and not program.section_at(last):
        raise LinkOrderError("the linker's map is incomplete")
