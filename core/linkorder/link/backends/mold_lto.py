"""Links the objects that Clang's LTO generated, in place of the bitcode.

Only mold needs this, since it can be ordered only through copies of real objects. It is another
command than the user's, so the comparison with the plain binary decides whether it can be used.
"""

from pathlib import Path

from linkorder.elf.archive import is_archive, read_members
from linkorder.elf.file import STB_WEAK
from linkorder.link.command import Argument, LinkCommand
from linkorder.link.probe import ProbeLink
from linkorder.program.model import Program
from linkorder.support.files import map_file

_BITCODE_MAGICS = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def with_generated_objects(command: LinkCommand, probe: ProbeLink) -> LinkCommand:
    command = command.edited(lambda argument: None if _is_bitcode(argument) else argument.text)
    command = command.with_options(*(f"--undefined={n}" for n in _member_names(probe.program)))
    return command.with_options(*probe.lto.objects())


def _is_bitcode(argument: Argument) -> bool:
    path = Path(argument.text)
    if not argument.is_input or not path.is_file():
        return False
    data = map_file(path)
    if not is_archive(data):
        return data[:4] in _BITCODE_MAGICS
    return all(member.magic in _BITCODE_MAGICS for member in read_members(path, data))


def _member_names(program: Program) -> list[str]:
    """A symbol of each archive member in the program, by which the link can ask for it again.

    A member may have been linked for a call that LTO then removed.
    """
    names: dict[str, str] = {}
    for function in sorted(program.functions, key=lambda function: not function.binding):
        section = program.section_at(function.address)
        is_visible = not function.file and function.binding != STB_WEAK
        if section and section.source.endswith(")") and is_visible:
            names.setdefault(section.source, function.name)
    return list(names.values())
