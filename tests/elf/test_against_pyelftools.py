"""Our reader of ELF tables gives what pyelftools gives."""

import random

import pytest
from elftools.elf import constants, enums
from elftools.elf.elffile import ELFFile

from linkorder.elf import file as ours
from linkorder.elf.file import ElfFile
from linkorder.elf.relocations import RELOCATION_TYPES, relocated_symbols
from linkorder.elf.runtime_tables import read_build_id, read_dynamic_symbols, read_dynamic_tags
from support import run, write

# 64 and 32 bits, each in both byte orders. 64-bit MIPS packs relocations in a way of its own.
TARGETS = ["x86_64", "powerpc64", "i386", "powerpc", "mips64el"]
SECTION_FIELDS = [
    f"sh_{name}"
    for name in (
        "name",
        "type",
        "flags",
        "addr",
        "offset",
        "size",
        "link",
        "info",
        "addralign",
        "entsize",
    )
]


def assemble(folder, target, count, seed=0):
    generator = random.Random(seed)
    lines = ['.file "source.c"', ".comm shared,8,8", ".set absolute,7"]
    for number in range(count):
        name = f"f{number}"
        lines += [f'.section .text.{name},"ax"', f"{name}: .zero {generator.randrange(1, 9)}"]
        lines += [f".{generator.choice(['globl', 'weak', 'local', 'hidden'])} {name}"]
        lines += [f".type {name},@function", f".size {name},.-{name}"]
    lines += [".data", *(f".long f{generator.randrange(count)}" for _ in range(20)), ".long other"]
    write(folder, {"a.s": "\n".join(lines) + "\n"})
    run("llvm-mc", "-filetype=obj", f"-triple={target}-linux", "a.s", "-o", "a.o", cwd=folder)
    return folder / "a.o"


def number_of(value, *tables):
    return next((table[value] for table in tables if value in table), value)


def assert_read_alike(path, choose):
    """`choose` picks the rows to compare, out of a range."""
    elf = ElfFile.open(path)
    with open(path, "rb") as stream:
        theirs = ELFFile(stream)
        assert (elf.is_64_bit, elf.byte_order) == (
            theirs.elfclass == 64,
            "><"[theirs.little_endian],
        )
        assert elf.machine == enums.ENUM_E_MACHINE[theirs["e_machine"]]
        assert len(elf.sections) == theirs.num_sections()
        for index in choose(range(len(elf.sections))):
            header = theirs.structs.Elf_Shdr.parse(
                elf.read(theirs["e_shoff"] + index * theirs["e_shentsize"], theirs["e_shentsize"])
            )
            header["sh_type"] = number_of(header["sh_type"], enums.ENUM_SH_TYPE_MIPS)
            assert list(elf.sections[index]) == [header[field] for field in SECTION_FIELDS]
            assert elf.section_name(elf.sections[index]) == theirs.get_section(index).name

        by_type = {section.type: index for index, section in enumerate(elf.sections)}
        table = theirs.get_section(by_type[ours.SHT_SYMTAB])
        extended = theirs.get_section(by_type.get(ours.SHT_SYMTAB_SHNDX, 0))
        assert len(elf.symbols) == table.num_symbols()
        for row in choose(range(len(elf.symbols))):
            mine, symbol = elf.symbols[row], table.get_symbol(row)
            section = symbol["st_shndx"]
            if section == ours.SHN_XINDEX:
                section = extended.get_section_index(row)
            assert mine.section == (section if isinstance(section, int) else 0)
            assert elf.symbol_name(mine) == symbol.name
            assert (mine.value, mine.size) == (symbol["st_value"], symbol["st_size"])
            assert mine.type == enums.ENUM_ST_INFO_TYPE[symbol["st_info"]["type"]]
            assert mine.binding == enums.ENUM_ST_INFO_BIND[symbol["st_info"]["bind"]]
            assert mine.other == enums.ENUM_ST_VISIBILITY[symbol["st_other"]["visibility"]]

        (index,) = [index for kind, index in by_type.items() if kind in RELOCATION_TYPES]
        rows = [row["r_info_sym"] for row in theirs.get_section(index).iter_relocations()]
        assert relocated_symbols(elf, elf.sections[index]) == rows and len(rows) == 21


@pytest.mark.parametrize("target", TARGETS)
def test_objects_of_each_class_and_byte_order(tmp_path, target):
    assert_read_alike(assemble(tmp_path, target, 40, seed=target), list)


@pytest.mark.parametrize("target", TARGETS[:4])
def test_objects_with_more_than_65280_sections(tmp_path, target):
    def choose(rows):
        around_the_limit = [row for row in range(65_270, 65_290) if row in rows]
        return [*rows[:10], *around_the_limit, *rows[-40:], *random.Random(0).sample(rows, 300)]

    assert_read_alike(assemble(tmp_path, target, 66_000), choose)


def test_our_constants_are_those_of_pyelftools():
    tables = [enums.ENUM_E_TYPE, enums.ENUM_E_MACHINE, enums.ENUM_P_TYPE_BASE]
    tables += [enums.ENUM_SH_TYPE_BASE, enums.ENUM_ST_INFO_TYPE, enums.ENUM_ST_INFO_BIND]
    tables += [vars(constants.SH_FLAGS), vars(constants.SHN_INDICES), vars(constants.P_FLAGS)]
    known = {name: value for table in tables for name, value in table.items() if name.isupper()}
    shared = {name: value for name, value in vars(ours).items() if name in known}
    assert len(shared) > 25 and shared == {name: known[name] for name in shared}


def test_the_runtime_tables_are_those_that_binutils_show(tmp_path):
    source = (
        '#include <stdio.h>\nint old(void) { return puts("a"); }\nint new(void) { return 2; }\n'
    )
    source += '__asm__(".symver old,api@V1\\n.symver new,api@@V2");'
    write(tmp_path, {"a.c": source, "v.map": "V1 { api; }; V2 { global: api; local: *; } V1;"})
    options = "-Wl,--version-script=v.map,-soname,liba.so.1,--build-id=0x12ab"
    run("gcc", "-shared", "-fPIC", "a.c", options, "-o", "liba.so", cwd=tmp_path)
    elf = ElfFile.open(tmp_path / "liba.so")
    names = {name.split()[0] for name, _ in read_dynamic_symbols(elf) if name}
    shown = set(run("nm", "-Dj", tmp_path / "liba.so").stdout.split())
    assert {"api@V1", "api@@V2"} < shown and {n for n in shown if n[0] != "V"} <= names
    assert {("DT_SONAME", "liba.so.1"), ("DT_NEEDED", "libc.so.6")} <= set(read_dynamic_tags(elf))
    assert read_build_id(elf) == "12ab"
    listing = run("readelf", "-lW", tmp_path / "liba.so").stdout
    loads = [int(line.split()[2], 16) for line in listing.splitlines() if "LOAD" in line]
    assert [segment.address for segment in elf.segments if segment.type == ours.PT_LOAD] == loads
