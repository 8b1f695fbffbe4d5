import pytest
from laid_out import blocks_by_readobj

from linkorder.blocks.address_map import SHT_LLVM_BB_ADDR_MAP, read_address_map
from linkorder.elf.file import ElfFile
from linkorder.errors import InputError
from support import run, write

SOURCE = """
extern "C" int puts(const char *), rand();
struct Guard { ~Guard() { puts("left"); } };
__attribute__((noinline)) static int risky(int n) { if (n == 5) throw n; return rand() + n; }
inline __attribute__((noinline)) int shared(int n) { return n ? rand() : puts("zero"); }
__attribute__((section("own"))) int first(int n) { return n > 3 ? rand() + 1 : 2; }
__attribute__((section("own"))) int second(int n) { while (rand() > n) puts("x"); return n; }
int main(int count, char **) {
  Guard guard;
  try {
    switch (risky(count)) {
      case 0: return shared(count) + 1;
      case 1: return first(count) * 3;
      case 2: puts("two"); break;
      case 3: return second(count) - 1;
      case 4: return rand() / 7;
    }
  } catch (int) { return 9; }
}
"""
FREQUENCIES = ["-mllvm", "-pgo-analysis-map=func-entry-count,bb-freq,br-prob"]


def compiled(folder, version, *flags):
    write(folder, {"a.cpp": SOURCE, "list": "v1\nf main\nc 0 2\nc 1\n"})
    compiler = [f"clang++-{version}", "-O2", "-fbasic-block-address-map", *flags]
    run(*compiler, "-c", "a.cpp", cwd=folder)
    return folder / "a.o"


def by_name(path):
    return {f.symbols[0].name: f for f in read_address_map(ElfFile.open(path))}


@pytest.mark.parametrize(
    ("version", "flags"),
    [
        (19, []),
        (19, ["-ffunction-sections", *FREQUENCIES]),
        (19, ["-fbasic-block-sections=list=list"]),
        (22, []),
        (22, ["-ffunction-sections", *FREQUENCIES, "-mllvm", "-emit-bb-hash"]),
        (22, ["-fbasic-block-sections=list=list"]),
    ],
)
def test_equals_llvm_readobj_and_an_object_has_the_same_fingerprints(tmp_path, version, flags):
    unlinked = compiled(tmp_path, version, *flags)
    run("g++", unlinked, "-o", tmp_path / "a")
    ours = by_name(tmp_path / "a")
    assert len(ours) == 5
    expected = blocks_by_readobj(tmp_path / "a", version)
    assert {name: function.blocks for name, function in ours.items()} == expected
    assert {name: f.fingerprint(name) for name, f in by_name(unlinked).items()} == {
        name: f.fingerprint(name) for name, f in ours.items()
    }


@pytest.mark.parametrize("target", ["i686-linux-gnu", "aarch64-linux-gnu", "aarch64_be-linux-gnu"])
def test_other_processors(tmp_path, target):
    unlinked = compiled(tmp_path, 19, f"--target={target}", "-ffunction-sections")
    run("ld.lld-19", "-shared", "-znotext", unlinked, "-o", tmp_path / "a")
    ours = {name: function.blocks for name, function in by_name(tmp_path / "a").items()}
    assert ours == blocks_by_readobj(tmp_path / "a")


def test_damage_gives_an_error_that_names_it(tmp_path):
    path = compiled(tmp_path, 19)
    section = next(s for s in ElfFile.open(path).sections if s.type == SHT_LLVM_BB_ADDR_MAP)
    for at, problem in ((0, "version 255"), (section.size - 1, "cut off")):
        data = bytearray(path.read_bytes())
        data[section.offset + at] = 0xFF
        with pytest.raises(InputError, match=problem):
            read_address_map(ElfFile(bytes(data), "a.o"))
