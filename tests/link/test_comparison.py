"""An ordered link that differs from the plain one is caught, named, and never published."""

import pytest
from linking import ORDER, SOURCES, compile_all, link, link_ordered, want_order

from support import run, write, write_script

NO_STACK = '.section .note.GNU-stack,"",@progbits\n'
NOTE = '.section .note.ours,"a",@note\n.balign 4\n.long 4,4,1\n.asciz "OUR"\n.long {}\n' + NO_STACK
STARTS = "volatile int {0}_ran; __attribute__((constructor)) void {0}(void) {{ {0}_ran = 1; }}"
ENTRY = '__attribute__((used, retain, section("table"))) int {0} = 1;'
EXTRAS = {
    "note1.s": NOTE.format(1),
    "note2.s": NOTE.format(2),
    "section.s": '.section .surprise,"a"\n.byte 1\n' + NO_STACK,
    "flags1.s": '.section .ours,"a"\n.byte 1\n' + NO_STACK,
    "flags2.s": '.section .ours,"aw"\n.byte 1\n' + NO_STACK,
    "symbol.c": "static __attribute__((used)) int surprise;",
    "size1.c": "static __attribute__((used)) int sized[1] = {1};",
    "size2.c": "static __attribute__((used)) int sized[2] = {1};",
    "import.c": "int getpid(void); static __attribute__((used)) void *p = getpid;",
    "init1.c": STARTS.format("one"),
    "init2.c": STARTS.format("two"),
    "entry1.c": ENTRY.format("first_entry"),
    "entry2.c": ENTRY.format("second_entry"),
}
VERSIONS = {"v1.map": "V1 { a1; };", "v2.map": "V2 { a1; };", "v3.map": "V1 { a1; }; V9 { };"}

# What the plain link gets, what the ordered link gets instead, and what the message says.
FAULTS = [
    ("", "-Wl,--export-dynamic-symbol=a2", "exported symbols: it adds a2"),
    ("-rdynamic -Wl,--version-script=v1.map", "-rdynamic -Wl,--version-script=v2.map", "a1@@V2"),
    ("", "import.o", "imported symbols: it adds getpid@GLIBC_2"),
    ("-Wl,--version-script=v1.map", "-Wl,--version-script=v3.map", "versions: it adds V9"),
    ("", "-Wl,-rpath,/somewhere", "dynamic tags: it adds DT_RUNPATH /somewhere"),
    ("-Wl,-z,origin", "-Wl,-z,origin,-z,nodelete", "dynamic tags: it alters DT_FLAGS_1"),
    ("-Wl,-init,a1", "-Wl,-init,a2", "dynamic tags: it alters DT_INIT"),
    ("note1.o", "note2.o", "notes: it alters OUR"),
    ("-Wl,--build-id", "-Wl,--build-id=none", "notes: it drops GNU NT_GNU_BUILD_ID"),
    ("", "section.o", "sections: it adds .surprise"),
    ("flags1.o", "flags2.o", "sections: it alters .ours"),
    ("", "-Wl,-z,execstack", "segments: it alters type 0x6474e551"),
    ("", "symbol.o", "defined symbols: it adds surprise"),
    ("size1.o", "size2.o", "defined symbols: it alters sized"),
    ("", "-Wl,-e,a2", "header: it alters the entry point"),
    ("", "-Wl,--dynamic-linker=/other.so", "header: it alters the interpreter"),
    ("init1.o init2.o", "init2.o init1.o", "order of initialisers: it alters .init_array"),
    ("entry1.o entry2.o", "entry2.o entry1.o", "tables: it alters table"),
]


def saboteur(folder, plain, ordered):
    """A compiler that adds other arguments to the link that is given an order."""
    choice = f"case $* in *symbol-ordering-file*) extra='{ordered}';; *) extra='{plain}';; esac"
    write_script(folder / "cc", f'{choice}\nexec gcc "$@" $extra')
    return "./cc"


@pytest.mark.parametrize(("plain", "ordered", "message"), FAULTS)
def test_a_difference_keeps_the_plain_link_and_is_named(tmp_path, plain, ordered, message):
    objects = compile_all(tmp_path, SOURCES)
    compile_all(
        tmp_path, {n: text for n, text in EXTRAS.items() if n[:-1] + "o" in plain + ordered}
    )
    write(tmp_path, VERSIONS)
    want_order(tmp_path, ORDER)
    result = link(tmp_path, "lld", *objects, compiler=saboteur(tmp_path, plain, ordered))
    assert "not ordered: the order would change the program's" in result.stderr
    assert message in result.stderr
    published = (tmp_path / "app").read_bytes()
    run("./cc", "-fuse-ld=lld", "-o", "app", *objects, cwd=tmp_path)
    assert published == (tmp_path / "app").read_bytes()


def test_the_same_additions_to_both_links_are_no_difference(tmp_path):
    objects = compile_all(tmp_path, SOURCES | {n: t for n, t in EXTRAS.items() if "2" not in n})
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "lld", *objects, compiler=saboteur(tmp_path, "-rdynamic", "-rdynamic"))


def test_a_stripped_link_with_other_code_is_caught(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    forget = 'case " $* " in *" -s "*) for f in .linkorder/*/symbols.txt; do : >"$f"; done;; esac'
    write_script(tmp_path / "cc", f'case $* in *"-###") ;; *) {forget};; esac\nexec gcc "$@"')
    result = link(tmp_path, "lld", *objects, "-s", compiler="./cc")
    assert "not ordered: stripping changes" in result.stderr
