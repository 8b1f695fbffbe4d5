"""Keeps a copy of each binary with its symbol table, which the link or a later step may strip."""

import os
import shutil
from pathlib import Path

from linkorder.elf.file import ElfFile
from linkorder.link.command import SIDE_FILE_OPTIONS, LinkCommand
from linkorder.link.lto import Lto
from linkorder.link.staging import open_staging


def copy_symbols(command: LinkCommand, binary: Path, symbols: Path) -> None:
    """Copies the command's binary to `symbols`, unless the command strips it.

    Its debug information, which may be most of the file, is left as holes that take no space.
    """
    if command.strips:
        return
    elf = ElfFile.open(binary)
    debug = [one for one in elf.sections if elf.section_name(one).startswith(".debug_")]
    symbols.unlink(missing_ok=True)
    if not debug:
        shutil.copyfile(binary, symbols)  # The kernel copies three times faster.
        return
    with open(symbols, "wb") as copy:
        for section in sorted(debug, key=lambda section: section.offset):
            copy.write(elf.view(copy.tell(), section.offset - copy.tell()))
            copy.seek(section.size, os.SEEK_CUR)
        copy.write(elf.view(copy.tell(), elf.size - copy.tell()))


def link_with_symbols(command: LinkCommand, symbols: Path) -> None:
    """Links a command that strips its output once more, with a symbol table, to `symbols`."""
    unstripped = command.with_symbols().without(*SIDE_FILE_OPTIONS)
    with open_staging(unstripped.with_output(symbols.with_name(command.output.name))) as staging:
        staging.lto = Lto(staging.scratch)  # The same code as the build's own command generates.
        staging.run(staging.command, "the link failed without stripping")
        shutil.move(staging.binary, symbols)
