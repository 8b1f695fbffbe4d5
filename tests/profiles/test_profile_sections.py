"""The call-graph sections of objects, in every encoding."""

import struct

import pytest
from profiled import call_graph

from support import linkorder, run, write

EDGES = {("a", "b"): 5, ("b", "local"): 2**40 + 3, ("local", "a"): 1}
MACHINES = {
    "x86_64": ("64", "LSB", "X86_64"),
    "i386": ("32", "LSB", "386"),
    "powerpc64": ("64", "MSB", "PPC64"),
    "powerpc": ("32", "MSB", "PPC"),
    "mips64el": ("64", "LSB", "MIPS"),
}
NAMES = ["local", "a", "b"]


def assemble(folder, machine, *options):
    code = "".join(
        f'.section .text.{name},"ax",@progbits\n.type {name},@function\n{name}: .long 0\n'
        for name in NAMES
    )
    edges = [*EDGES.items(), (("a", "undefined"), 9)]
    profile = "".join(f".cg_profile {a}, {b}, {weight}\n" for (a, b), weight in edges)
    write(folder, {"a.s": f".globl a, b\n{code}{profile}"})
    mc = ["llvm-mc-19", "-filetype=obj", f"-triple={machine}-linux-gnu"]
    run(*mc, *options, "a.s", "-o", "a.o", cwd=folder)


def describe(folder, machine, sections):
    """An object that no current assembler writes."""
    bits, order, name = MACHINES[machine]
    code = "".join(
        f"- {{Name: .text.{name}, Type: SHT_PROGBITS, Flags: [SHF_EXECINSTR], Size: 4}}\n"
        for name in NAMES
    )
    symbols = "".join(
        f"- {{Name: {name}, Type: STT_FUNC, Section: .text.{name}, "
        f"Binding: STB_{'LOCAL' if name == 'local' else 'GLOBAL'}}}\n"
        for name in NAMES
    )
    header = f"{{Class: ELFCLASS{bits}, Data: ELFDATA2{order}, Type: ET_REL, Machine: EM_{name}}}"
    text = f"--- !ELF\nFileHeader: {header}\nSections:\n{code}{sections}Symbols:\n{symbols}"
    write(folder, {"a.yaml": text})
    run("yaml2obj-19", "a.yaml", "-o", "a.o", cwd=folder)


def with_addends(ends):
    weights = ", ".join(f"{{Weight: {weight}}}" for weight in EDGES.values())
    relocations = ", ".join(f"{{Symbol: {end}, Type: 0}}" for end in ends)
    return (
        f"- {{Name: .cg, Type: SHT_LLVM_CALL_GRAPH_PROFILE, Entries: [{weights}]}}\n"
        f"- {{Name: .rela.cg, Type: SHT_RELA, Info: .cg, Relocations: [{relocations}]}}\n"
    )


def relocation_kind(folder):
    lines = run("llvm-readelf-19", "-SW", folder / "a.o").stdout.splitlines()
    (line,) = [line for line in lines if "rel" in line and "call-graph" in line]
    return line.partition("]")[2].split()[1]


@pytest.mark.parametrize("machine", MACHINES)
def test_rel(tmp_path, machine):
    assemble(tmp_path, machine)
    assert relocation_kind(tmp_path) == "REL"
    assert call_graph(tmp_path, "a.o") == EDGES


@pytest.mark.parametrize("machine", list(MACHINES)[:4])
def test_crel(tmp_path, machine):
    assemble(tmp_path, machine, "--crel")
    assert relocation_kind(tmp_path) == "CREL"
    assert call_graph(tmp_path, "a.o") == EDGES


@pytest.mark.parametrize("machine", MACHINES)
def test_rela(tmp_path, machine):
    describe(tmp_path, machine, with_addends(end for edge in EDGES for end in edge))
    assert call_graph(tmp_path, "a.o") == EDGES


@pytest.mark.parametrize("machine", MACHINES)
def test_the_old_type(tmp_path, machine):
    row = struct.Struct("<IIQ" if MACHINES[machine][1] == "LSB" else ">IIQ")
    rows = [row.pack(NAMES.index(a) + 1, NAMES.index(b) + 1, n) for (a, b), n in EDGES.items()]
    section = f"- {{Name: .cg, Type: 0x6fff4c02, Content: '{b''.join(rows).hex()}'}}\n"
    describe(tmp_path, machine, section)
    assert call_graph(tmp_path, "a.o") == EDGES


@pytest.mark.parametrize(
    "command",
    ["strip --strip-debug -o b.o a.o", "ld.bfd -r -o b.o a.o", "ar rc b.o a.o", "ar rcT b.o a.o"],
)
def test_after_binutils(tmp_path, command):
    assemble(tmp_path, "x86_64")
    run(*command.split(), cwd=tmp_path)
    assert call_graph(tmp_path, "b.o") == EDGES


def test_a_regular_archive_inside_a_thin_one(tmp_path):
    assemble(tmp_path, "x86_64")
    run("ar", "rc", "regular.a", "a.o", cwd=tmp_path)
    run("ar", "rcT", "thin.a", "regular.a", cwd=tmp_path)
    assert call_graph(tmp_path, "thin.a") == EDGES


def test_a_wrong_number_of_relocations(tmp_path):
    describe(tmp_path, "x86_64", with_addends("ababa"))
    said = linkorder("order", "a.o", cwd=tmp_path, status=1).stderr
    assert "a.o: its profile section has 3 edges but 5 relocations" in said


@pytest.mark.parametrize("lto", ["-flto", "-flto=thin"])
def test_after_lto_a_static_that_never_ran_is_not_placed_with_one_of_its_name(tmp_path, lto):
    """Full LTO renames one of the two to `helper.N`, and ThinLTO keeps both names."""
    keep = "__attribute__((noinline))"
    sources = {
        "hot.c": f"""
            volatile int v; int rarely(int);
            {keep} static int helper(int x) {{ return v += x; }}
            {keep} int step(int x) {{ return helper(x) + rarely(x); }}
            int main(void) {{ for (int i = 0; i < 9000; i++) step(i); }}""",
        "cold.c": f"""
            extern volatile int v;
            {keep} static int helper(int x) {{ v -= 3 * x; v ^= x; return v * 5; }}
            {keep} int rarely(int x) {{ return x < 0 ? helper(x) + 2 : x + v; }}""",
    }
    write(tmp_path, sources | {"linkorder.yaml": "targets:\n  app: {algorithm: cdsort}\n"})
    run("clang", "-O2", "-fprofile-generate", *sources, "-o", "counting", cwd=tmp_path)
    run("./counting", cwd=tmp_path, env={"LLVM_PROFILE_FILE": "raw"})
    run("llvm-profdata-19", "merge", "raw", "-o", "counts", cwd=tmp_path)
    flags = ["-O2", lto, "-ffunction-sections"]
    run("clang", *flags, "-fprofile-use=counts", "-c", *sources, cwd=tmp_path)
    command = ["clang", *flags, "-fuse-ld=lld", "hot.o", "cold.o", "-o", "app"]
    assert "4 functions placed" in linkorder("link", "--", *command, cwd=tmp_path).stderr
