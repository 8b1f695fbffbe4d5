"""Adds the runtime to a copy of an executable that glibc's loader doesn't start."""

import os
import shutil
import struct
from pathlib import Path

from elftools.construct import Container
from elftools.elf.constants import P_FLAGS
from elftools.elf.elffile import ELFFile

from linkorder.elf.file import PT_LOAD, ElfFile
from linkorder.recorder.binary import Binary, CannotRecord
from linkorder.recorder.code import PT_GNU_EH_FRAME

_LARGEST_PAGE = 1 << 16
_SPARE_TYPES = ("PT_NOTE", "PT_GNU_RELRO", "PT_GNU_STACK")
_COPY_FIELDS = struct.Struct("<7Q63s")  # `StaticCopy` in runtime/recorder.h.


def write_copy(binary: Binary, runtime: Path, log: Path, copy: Path) -> None:
    """Writes a copy that has the runtime as one more segment, and that starts in the runtime.

    The table of program headers can't grow, so the new segment takes the entry of one that the
    program can run without.
    """
    original, library = ElfFile.open(binary.path), ElfFile.open(runtime)
    elf = ELFFile(original.as_stream())
    segments = [segment.header for segment in elf.iter_segments()]
    spare = [row for kind in _SPARE_TYPES for row in segments if row.p_type == kind]
    if not spare:
        raise CannotRecord(binary.path, "it is static and has no note; link with -Wl,--build-id")
    segments.remove(spare[0])

    image, symbols = _memory_image(library)
    added = Container(
        p_type="PT_LOAD",
        p_flags=P_FLAGS.PF_R | P_FLAGS.PF_W | P_FLAGS.PF_X,
        p_offset=_aligned(binary.path.stat().st_size),
        p_vaddr=_aligned(max(segment.p_vaddr + segment.p_memsz for segment in segments)),
        p_paddr=0,
        p_filesz=len(image),
        p_memsz=len(image),
        p_align=_LARGEST_PAGE,
    )
    last_load = max(index for index, row in enumerate(segments) if row.p_type == "PT_LOAD")
    segments.insert(last_load + 1, added)  # They have to be sorted by address.
    _COPY_FIELDS.pack_into(
        image,
        symbols["static_copy"],
        added.p_vaddr + symbols["static_copy"],
        elf["e_entry"],
        binary.unwind_lookup,
        _unwind_table(original),
        added.p_vaddr + _unwind_table(library),
        added.p_vaddr,
        len(image),
        os.fsencode(log),
    )
    elf.header.e_entry = added.p_vaddr + symbols["enter_copy"]

    shutil.copyfile(binary.path, copy)
    copy.chmod(0o700)
    with open(copy, "r+b") as file:
        file.write(elf.structs.Elf_Ehdr.build(elf.header))
        file.seek(elf["e_phoff"])
        file.writelines(map(elf.structs.Elf_Phdr.build, segments))
        file.seek(added.p_offset)
        file.write(image)


def _memory_image(elf: ElfFile) -> tuple[bytearray, dict[str, int]]:
    """The runtime as it lies in memory, and its symbols' addresses. It needs no relocation."""
    loads = [segment for segment in elf.segments if segment.type == PT_LOAD]
    image = bytearray(max(load.address + load.memory_size for load in loads))
    for load in loads:
        image[load.address : load.address + load.file_size] = elf.read(load.offset, load.file_size)
    return image, {elf.symbol_name(symbol): symbol.value for symbol in elf.symbols}


def _unwind_table(elf: ElfFile) -> int:
    """The address of `.eh_frame_hdr`, or 0."""
    return next((row.address for row in elf.segments if row.type == PT_GNU_EH_FRAME), 0)


def _aligned(number: int) -> int:
    return -(-number // _LARGEST_PAGE) * _LARGEST_PAGE
