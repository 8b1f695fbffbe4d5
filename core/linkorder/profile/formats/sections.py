"""A profile from the call-graph sections of a link's objects."""

from collections.abc import Iterable

from linkorder.elf.call_graph import read_call_graph
from linkorder.elf.file import STT_FUNC, STT_SECTION, ElfFile, string_at
from linkorder.profile.formats.tally import Tally
from linkorder.profile.model import FunctionId, Profile


def profile_of_sections(objects: Iterable[tuple[str, ElfFile]]) -> Profile:
    """A static function's `file` is the name given here for its object."""
    tally = Tally()
    for source, elf in objects:
        edges = read_call_graph(elf)
        functions = _functions(elf, source, {end for edge in edges for end in edge[:2]})
        for caller, callee, weight in edges:
            tally.calls[tally.number(functions[caller]), tally.number(functions[callee])] += weight
    return tally.profile()


def _functions(elf: ElfFile, source: str, ends: set[int]) -> dict[int, FunctionId]:
    if not ends:
        return {}
    in_section = {
        symbol[3]: symbol for symbol in reversed(elf.symbols) if symbol[1] & 15 == STT_FUNC
    }
    functions = {}
    for end in ends:
        symbol = elf.symbols[end]
        if symbol[1] & 15 == STT_SECTION:
            symbol = in_section.get(symbol[3], symbol)
        name = string_at(elf.symbol_names, symbol[0])
        functions[end] = FunctionId(name, "" if symbol[1] >> 4 else source)
    return functions
