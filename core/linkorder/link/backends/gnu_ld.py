"""GNU ld takes a script: its own or the user's, with a line for each section inside `.text`."""

import re
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from linkorder.errors import LinkOrderError
from linkorder.link.backends.arrangement import Arrangement, ambiguous_sections, first_of_each
from linkorder.link.probe import ProbeLink
from linkorder.link.scripts import Script, parse_script
from linkorder.program.model import InputSection, Program
from linkorder.program.objects import container_of
from linkorder.support.files import encode

_BUILT_IN_SCRIPT = r"(?s)using internal linker script:\n=+\n(.*?)\n=+\n(?:([^\n]*): mode )?"


def arrange(arrangement: Arrangement, probe: ProbeLink, folder: Path) -> None:
    lines = script_lines(arrangement, probe, folder, _file_pattern)
    if own := probe.scripts.for_text:
        replace_script(arrangement, own, own.with_lines(lines), folder)
        return
    printed = re.search(_BUILT_IN_SCRIPT, probe.log)
    built_in = printed and parse_script(printed[1], ".text", "", "", [])
    if not printed or not built_in or not built_in.pool:
        raise LinkOrderError("GNU ld's script isn't named in the link command")
    path = arrangement.write(folder / "order.ld", built_in.with_lines(lines))
    # A default script, unlike `-T`, takes the user's INSERT commands.
    arrangement.command = arrangement.command.with_options("-dT", path)
    arrangement.watched.append(printed[2] or "")  # The linker, whose script this is.


def script_lines(
    arrangement: Arrangement, probe: ProbeLink, folder: Path, file_pattern: Callable[[str], str]
) -> list[str]:
    """A statement for each unit. A file name tells most twins apart, and a copy the rest."""
    program = probe.program
    ambiguous = ambiguous_sections(arrangement.placed, program)
    uses = Counter(u[2:4] for u in program.sections if program.name_counts[u.name] > 1)
    hard = [u for u in ambiguous if uses[u[2:4]] > 1 or probe.lto.accepts_copy_of(u.source)]
    renamed = rename_uniquely(arrangement, hard, probe, folder)
    files = {unit: file_pattern(unit.source) for unit in ambiguous}
    paths = {copy.original: copy.path for copy in arrangement.copies}
    for unit in ambiguous if paths else ():
        if (container := container_of(unit.source)) in paths:
            files[unit] = file_pattern(paths[container] + unit.source.removeprefix(container))
    # `cc main.c` links an object whose name is new each time.
    unnamed = {unit for unit in ambiguous if not container_of(unit.source)}
    lines = {u: f"{files.get(u, '*')}({literal(u.name)})" for u in arrangement.placed}
    lines |= {unit: f"*({literal(unit.name)})" for unit in unnamed}
    lines |= {unit: "" for unit in {*unnamed, *hard} if not program.is_named_after_function(unit)}
    return first_of_each(
        arrangement, lines | {unit: f"*({name})" for unit, name in renamed.items()}
    )


def rename_uniquely(
    arrangement: Arrangement, units: list[InputSection], probe: ProbeLink, folder: Path
) -> dict[InputSection, str]:
    if not units:
        return {}
    from linkorder.link.backends.copies import rename_in_copies

    names = {unit: f".text.linkorder.{number}" for number, unit in enumerate(units)}
    return rename_in_copies(arrangement, names, probe, folder)


def replace_script(arrangement: Arrangement, own: Script, text: str, folder: Path) -> None:
    word = own.word.removesuffix(own.name) + arrangement.write(
        folder / "order.ld", text, own.files[0]
    )
    arrangement.command = arrangement.command.edited(lambda w, _: word if w == own.word else w)


def script(order: list[InputSection], program: Program) -> str:
    """A script to give with `-T`, for any linker that knows INSERT."""
    files = {unit: _file_pattern(unit.source) for unit in ambiguous_sections(order, program)}
    lines = [f"    {files.get(unit, '*')}({literal(unit.name)})\n" for unit in order]
    return f"SECTIONS {{\n  .text.ordered : {{\n{''.join(lines)}  }}\n}} INSERT BEFORE .text;\n"


def _file_pattern(source: str) -> str:
    container = container_of(source) or source
    if container != source:
        return f"{literal(container)}:{literal(source[len(container) + 1 : -1])}"
    # ld would load a file that is named without a wildcard, and so change the link order.
    return re.sub(r"\w(?=\W*$)", r"[\g<0>]", literal(source))


def literal(name: str) -> str:
    """A pattern for `name`, with a wildcard for each character that a script could misread."""
    return re.sub(r"[^\w.$/+-]+", _wildcard, name, flags=re.ASCII)


def _wildcard(run: re.Match[str]) -> str:
    # Whether `?` is a byte or a letter depends on the linker's locale.
    return "?" * len(run[0]) if len(encode(run[0])) == len(run[0]) else "*"
