"""Learns what a link is made of, by running it once with a map."""

import re
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import MAGIC, SHF_EXECINSTR, ElfFile
from linkorder.elf.functions import read_functions
from linkorder.errors import LinkOrderError
from linkorder.files import decode, map_file
from linkorder.linkers.command import LinkCommand
from linkorder.linkers.maps import identify_linker, input_sections
from linkorder.objects import is_text
from linkorder.program import Program, Unit

# `-z keep-text-section-prefix` splits `.text` into these.
_TEXT_PART = re.compile(r"\.text\.(?:hot|unknown|unlikely|startup|exit|split)")


class Survey(NamedTuple):
    linker: str
    program: Program
    binary: Path
    """The plain link's output, with its symbols."""


def survey_link(command: LinkCommand, output: Path, folder: Path) -> Survey:
    """Links to `output`. `folder` takes the temporary files."""
    map_path = folder / "survey.map"
    probe = command.with_symbols().with_output(output)
    probe = probe.with_options(f"-Map={map_path}", "--no-demangle", "--trace")
    try:
        result = probe.run(folder, LANGUAGE="C")  # GNU linkers translate their maps.
        check_link(result.returncode, result.stderr, "the link failed with a map")
        if map_file(output)[:4] != MAGIC:
            raise LinkOrderError("the output isn't an ELF file")
        text = map_file(map_path)
    finally:
        map_path.unlink(missing_ok=True)
    linker = identify_linker(text)
    elf = ElfFile.open(output)
    contents = {
        name: list(input_sections(text, linker, name, s.address, s.address + s.size))
        for s in elf.sections
        if s.flags & SHF_EXECINSTR and (name := elf.section_name(s))
    }
    units = _units(contents)
    read_order = {line: n for n, line in enumerate(decode(result.stdout).splitlines())}
    sources = sorted(
        dict.fromkeys(unit.source for unit in units),
        key=lambda source: read_order.get(source, len(read_order)),
    )
    return Survey(linker, Program(units, read_functions(elf), sources), output)


def check_link(status: int, errors: bytes, problem: str) -> None:
    if status:
        lines = decode(errors).strip().splitlines()
        raise LinkOrderError(f"{problem}: {lines[0] if lines else f'exit status {status}'}")


def _units(contents: dict[str, list[tuple[int, int, str, str]]]) -> list[Unit]:
    """Only the main text section's code may move: a script put the rest where it is."""
    main = max(
        contents,
        key=lambda name: (
            name == ".text",
            sum(row[1] for row in contents[name] if is_text(row[2])),
        ),
        default="",
    )
    units = []
    for name, rows in contents.items():
        is_main = name == main or bool(_TEXT_PART.fullmatch(name))
        units += [Unit(*row, is_main and is_text(row[2])) for row in rows]
    return sorted(units)
