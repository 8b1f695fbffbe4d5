"""The call graph that Clang's PGO leaves in the profile sections of a program's objects."""

from linkorder.elf.call_graph import read_call_graph
from linkorder.elf.file import STT_SECTION, ElfFile
from linkorder.elf.functions import read_functions
from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.model import FunctionId, Profile
from linkorder.program.model import Program
from linkorder.program.objects import open_sources


def read_profile_sections(program: Program) -> Profile:
    builder = ProfileBuilder()
    objects_in_map = {section.source for section in program.sections}
    for source, elf in open_sources(program.sources):
        if edges := read_call_graph(elf):
            rows = {row for caller, callee, _ in edges for row in (caller, callee)}
            ids = _identify_symbols(elf, rows, source if source in objects_in_map else None)
            for caller, callee, weight in edges:
                builder.calls[builder.number(ids[caller]), builder.number(ids[callee])] += weight
    return builder.build()


def _identify_symbols(elf: ElfFile, rows: set[int], source: str | None) -> dict[int, FunctionId]:
    """An ID for each of these rows of an object's symbol table.

    A static function's `file` is its object, `source`, since two source files may share a name.
    That is None for an object of LTO, which the link map has under another name than ours. Then
    the source file has to do.
    """
    functions = read_functions(elf)
    first_in_section = {function.section: function.name for function in reversed(functions)}
    source_files = {function.name: function.file for function in functions}
    ids = {}
    for row in rows:
        symbol = elf.symbols[row]
        name = elf.symbol_name(symbol)
        if symbol.type == STT_SECTION:  # Assemblers refer to a static function by its section.
            name = first_in_section.get(symbol.section, name)
        file = "" if symbol.binding else source or source_files.get(name, "")
        ids[row] = FunctionId(name, file)
    return ids
