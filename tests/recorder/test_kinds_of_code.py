"""Code is recorded whatever symbol names it and whatever segment holds it. Data is left alone."""

import pytest
from recorder_support import assert_unchanged, build, call_names, names

from support import QEMU, addresses, run, write

X86_LABELS = r"""
#include <stdio.h>
#define LABEL(name) ".p2align 4\n.globl " #name "\n" #name ":\n"
__asm__(".text\n"
  LABEL(called) "mov $1, %eax\n ret\n"
  LABEL(unwindable) ".cfi_startproc\n mov $2, %eax\n ret\n .cfi_endproc\n"
  ".p2align 4\n.type empty, @function\n empty:\n"
  LABEL(table) ".byte 0xb8, 1, 2, 3, 4, 0xc3\n");
"""
AARCH64_LABELS = r"""
#include <stdio.h>
#define LABEL(name) ".p2align 4\n.globl " #name "\n" #name ":\n"
__asm__(".text\n"
  LABEL(called) "mov w0, 1\n ret\n"
  LABEL(unwindable) ".cfi_startproc\n mov w0, 2\n ret\n .cfi_endproc\n"
  LABEL(table) ".word 0x52800020\n");
"""
USES_LABELS = r"""
int called(void), unwindable(void), (*volatile pointer)(void) = unwindable;
extern const unsigned table[];
int main(void) { printf("%d %d %x\n", called(), pointer(), table[0]); }
"""


@pytest.mark.parametrize(
    "labels, compiler, emulator",
    [(X86_LABELS, "gcc -O1", []), (AARCH64_LABELS, "aarch64-linux-gnu-gcc -O1", QEMU)],
    ids=["x86_64", "aarch64"],
)
def test_labels_are_recorded_only_where_they_name_code(tmp_path, labels, compiler, emulator):
    app = build(tmp_path, labels + USES_LABELS, compiler)
    assert {"called", "unwindable"} <= names(assert_unchanged(app, *emulator, app))


@pytest.mark.parametrize("binding", ["", "static"])
def test_an_empty_function_is_no_alias_of_the_next(tmp_path, binding):
    source = f"""volatile int sink;
    void never(void) {{ __builtin_unreachable(); }}
    __attribute__((noinline, used)) {binding} int busy(int x) {{ return sink += x * 100000; }}
    int after(int x) {{ return busy(x); }}
    int main(int count, char **words) {{ return !after(count); }}"""
    write(tmp_path, {"order": "never\nbusy\n"})
    flags = ["-ffunction-sections", f"-Wl,--symbol-ordering-file={tmp_path}/order"]
    app = build(tmp_path, source, "clang -O2 -fuse-ld=lld", flags=flags)
    assert addresses(app)["never"] == addresses(app)["busy"]
    assert names(assert_unchanged(app, app)) & {"never", "busy"} == {"busy"}


def test_code_in_several_segments(tmp_path):
    far = "-Wl,--section-start=.ltext=0x10000000"
    source = """volatile int sink;
    __attribute__((noinline)) int inner(int x) { return sink += x; }
    int main(int count, char **words) { return inner(count) - 1; }"""
    app = build(tmp_path, source, "clang -O2 -mcmodel=large -fuse-ld=lld", flags=[far])
    assert run("readelf", "-lW", app).stdout.count(" R E ") == 2
    profile = assert_unchanged(app, app)
    assert "_start" in names(profile)
    assert ("main", "inner") in call_names(profile)


def test_basic_block_sections(tmp_path):
    source = """
    #include <cstdio>
    extern "C" [[gnu::noinline]] void check(long x) { if (x % 7 == 3) throw x; }
    extern "C" [[gnu::noinline]] long mix(long x, double scale) {
      long sum = 0;
      for (long i = 0; i < x; i++)
        try { check(i); sum += i & 1 ? std::printf("%ld", i) : i * scale; } catch (long) { sum--; }
      return sum;
    }
    int main() { for (long i = 0; i < 60; i++) std::printf(" %ld\\n", mix(i, 1.5)); }"""
    write(tmp_path, {"app.cpp": source})
    app = build(tmp_path, tmp_path / "app.cpp", "clang++ -O2 -fbasic-block-sections=all")
    parts = {name for name in addresses(app) if name.startswith("mix.")}
    assert len(parts & names(assert_unchanged(app, app))) > len(parts) / 2 > 2


def test_molds_own_stubs_stay_out_of_the_profile(tmp_path):
    app = build(tmp_path, '#include <stdio.h>\nint main() { puts(""); }', "gcc -fuse-ld=mold")
    assert "puts$plt" in addresses(app)
    assert not [name for name in names(assert_unchanged(app, app)) if "$" in name]
