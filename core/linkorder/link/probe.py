"""The probe link: a plain link with a map, which shows what the program is made of."""

from bisect import bisect_right
from pathlib import Path
from typing import NamedTuple

from linkorder.elf.file import STB_GLOBAL, ElfFile, Section
from linkorder.elf.functions import read_functions
from linkorder.errors import LinkOrderError
from linkorder.link.command import SIDE_FILE_OPTIONS, LinkCommand
from linkorder.link.lto import Lto
from linkorder.link.maps import identify_linker, read_input_sections
from linkorder.link.markers import Marker, find_markers
from linkorder.link.scripts import UserScripts, read_scripts
from linkorder.link.staging import Printed, Staging
from linkorder.link.trace import TRACE_OPTIONS, Input, read_inputs
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of, is_large_text, is_text, member_of
from linkorder.support.files import Bytes, map_file

# `-z keep-text-section-prefix` splits `.text` into these output sections.
_TEXT_PARTS = {
    f".text.{kind}" for kind in ("hot", "unknown", "unlikely", "startup", "exit", "split")
}
_PRINTS_MAP = ("-M", "--print-map", "-print-map", "--cref")


class ProbeLink(NamedTuple):
    linker: str
    program: Program
    binary: Path
    """The plain binary, with its symbols."""
    elf: ElfFile
    text: str
    """The name of the main output section for code, which is nearly always `.text`."""
    text_parts: list[tuple[int, int, str]]
    """The start, end and name of each output section whose contents may be ordered."""
    markers: list[Marker]
    scripts: UserScripts
    lto: Lto
    inputs: list[Input]
    printed: Printed
    is_shared: bool

    def output_section_of(self, section: InputSection) -> str:
        """The output section in which a movable input section is ordered."""
        index = bisect_right(self.text_parts, section.address, key=lambda part: part[0]) - 1
        _, end, name = self.text_parts[index]
        return name if index >= 0 and section.address < end else self.text

    def moves_to_text(self, section: InputSection) -> bool:
        """Whether this is large-model code, which has to join `.text` to be ordered.

        Linkers give each such function an output section of its own, and can't order those.
        """
        return is_large_text(section.name) and self.text == ".text" and not self.scripts.for_text


def probe_link(staging: Staging) -> ProbeLink:
    """Links plainly, and leaves that binary in the staging folder."""
    link_map = _link_with_map(staging)
    elf = ElfFile.open(staging.binary)
    linker = identify_linker(link_map)
    outputs = {
        code.name: elf.sections[code.number] for code in elf.code_sections.values() if code.size
    }
    if not outputs:
        raise LinkOrderError("it has no code")
    contents = read_input_sections(link_map, linker, outputs, staging.lto.source_for)
    text = ".text" if ".text" in contents else max(contents, key=lambda n: _text_size(contents[n]))
    scripts = read_scripts(staging.command, text)
    parts = {text} if scripts.have_sections else {text, *_TEXT_PARTS}
    sections = _classify(contents, parts, scripts)
    markers = find_markers(elf, sections)
    inputs = read_inputs(staging.printed.stdout)
    program = _program_of(elf, sections, markers, inputs, staging.lto)
    _check_complete(program, outputs[text])
    extents = [
        (s.address, s.address + s.size, name) for name, s in outputs.items() if name in parts
    ]
    return ProbeLink(
        linker,
        program,
        staging.binary,
        elf,
        text,
        sorted(extents),
        markers,
        scripts,
        staging.lto,
        inputs,
        staging.printed,
        staging.command.is_shared,
    )


def _link_with_map(staging: Staging) -> Bytes:
    """Returns the map."""
    command = staging.command.with_symbols().without(*SIDE_FILE_OPTIONS, flags=_PRINTS_MAP)
    command = command.with_options("--no-demangle", *TRACE_OPTIONS, "--verbose")

    def link(variant: LinkCommand) -> None:
        staging.run(variant, "the link failed with a map", LANGUAGE="C")  # GNU ld translates maps.

    path = staging.scratch / "probe.map"
    try:
        link(command.with_options(f"-Map={path}"))
    except LinkOrderError:
        if not command.values_of("defsym"):
            raise
        # mold 1 crashes on the map of a link that has `--defsym=ALIAS=FUNCTION`. The code
        # lies at the same addresses without the aliases, so that link's map will do.
        link(_without_aliases(command).with_options(f"-Map={path}"))
        mapped = ElfFile.open(staging.binary).code_sections
        link(command)
        if ElfFile.open(staging.binary).code_sections != mapped:
            raise
    link_map = map_file(path)
    path.unlink()
    return link_map


def _without_aliases(command: LinkCommand) -> LinkCommand:
    """Points each `--defsym` alias at a symbol of the linker's own, and still keeps its target."""
    options = []
    for definition in command.values_of("defsym"):
        alias, _, target = definition.partition("=")
        if target[:1].isdigit():
            options.append(f"--defsym={definition}")
        else:
            options += [f"--defsym={alias}=__ehdr_start", f"--undefined={target}"]
    return command.without("defsym").with_options(*options)


def _text_size(sections: list[InputSection]) -> int:
    return sum(section.size for section in sections if is_text(section.name))


def _classify(
    contents: dict[str, list[InputSection]], parts: set[str], scripts: UserScripts
) -> list[InputSection]:
    """All the input sections by address, with those that are placed on purpose made immovable."""
    script = scripts.for_text
    classified = []
    for output, sections in contents.items():
        is_large = is_large_text(output) and ".text" in parts and not scripts.have_sections
        for section in sections:
            is_free = (output in parts or is_large) and is_text(section.name)
            if is_free and (script is None or script.lets_move(section)):
                classified.append(section)
            else:
                classified.append(section._replace(movable=False))
    # An empty section lies before the one that shares its address.
    return sorted(classified, key=lambda section: (section.address, section.size > 0))


def _program_of(
    elf: ElfFile, sections: list[InputSection], markers: list[Marker], inputs: list[Input], lto: Lto
) -> Program:
    sections = [section for section in sections if section.size]
    without_code = {marker.symbol for marker in markers if not marker.section.size}
    functions = [function for function in read_functions(elf) if function not in without_code]
    ranks = {traced: rank for rank, traced in enumerate(inputs)}

    def rank_of(source: str) -> int:
        file = container_of(source) or source
        return ranks.get(Input(file, member_of(source, file)), len(ranks))

    sources = dict.fromkeys([*(section.source for section in sections), *lto.objects()])
    return Program(sections, functions, sorted(sources, key=rank_of))


def _check_complete(program: Program, text: Section) -> None:
    """Raises if a full disk cut the map short, which linkers don't report."""
    inside = (
        function.address
        for function in program.functions
        if function.binding == STB_GLOBAL and function.size
        if text.address <= function.address < text.address + text.size
    )
    if (last := max(inside, default=None)) and not program.section_at(last):
        raise LinkOrderError("the linker's map is incomplete")
