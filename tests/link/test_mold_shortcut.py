"""Large links on mold sort one output section, instead of making thousands."""

import random

import pytest
from linking import (
    assert_runs_as_plain,
    assert_same_as_clean_build,
    compile_all,
    count_links,
    link_ordered,
    s_function,
    sections_of,
    want_order,
)

from linkorder.link.backends import mold
from support import assert_placed, layout, run

NAMES = [f"f{number}" for number in range(20)]
ORDER = random.Random(0).sample([*NAMES, "main", "hello"], len(NAMES) + 2)
MAIN = """
#include <stdio.h>
void f0(void), cold(void);
__attribute__((constructor)) void hello(void) { puts("hello"); }
int main(int argc, char **argv) { argc > 9 ? cold() : f0(); }
"""
WORDS = ["main.o", "libf.a", "cold.o", "-Wl,--gc-sections", "-Wl,-Map=app.map"]


@pytest.fixture(autouse=True)
def every_link_is_large(monkeypatch):
    monkeypatch.setattr(mold, "SLOW_SECTIONS_TIMES_OBJECTS", 0)


def build(folder, *, calls=NAMES[1:-1], size=8, cold_calls=NAMES[-1:], kind="rcs"):
    """Compiles only what has changed, as a build does."""
    text = s_function("f0", size, calls) + "".join(s_function(name, 8) for name in NAMES[1:])
    sources = {"main.c": MAIN, "f.s": text, "cold.s": s_function("cold", 8, cold_calls)}
    for name, source in sources.items():
        if not (folder / name).exists() or (folder / name).read_text() != source:
            compile_all(folder, {name: source})
            if name == "f.s":
                run("ar", kind, "libf.a", "f.o", cwd=folder)


def took_shortcut(folder):
    return ".tex." not in (folder / "app.map").read_text()


@pytest.mark.parametrize("flags", [[], ["-static"], ["-no-pie"], ["-Wl,--icf=safe"]])
def test_the_order_is_exact_and_the_program_the_same(tmp_path, flags):
    build(tmp_path)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "mold", *WORDS, *flags)
    assert took_shortcut(tmp_path)
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, "mold", *WORDS, *flags)
    ours, plain = ([row[0] for row in sections_of(tmp_path / name)] for name in ("app", "plain"))
    assert ours == plain


def test_a_mold_that_takes_the_code_for_initialisers_gets_numbered_sections(tmp_path, monkeypatch):
    monkeypatch.setattr(mold, "UNKNOWN_TYPE", 0)
    build(tmp_path)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "mold", *WORDS)
    assert not took_shortcut(tmp_path)
    assert_placed(tmp_path / "app", ORDER)
    assert_runs_as_plain(tmp_path, "mold", *WORDS)


def test_garbage_that_looks_like_an_ordered_section_stays_garbage(tmp_path):
    twins = "".join(
        s_function(name, 8, section=".text.duplicate").replace('"ax"', f'"ax",@progbits,unique,{n}')
        for n, name in enumerate(["f0", "garbage"])
    )
    compile_all(tmp_path, {"main.c": MAIN, "f.s": twins + s_function("cold", 8)})
    want_order(tmp_path, ["f0", "main"])
    link_ordered(tmp_path, "mold", "main.o", "f.o", "-Wl,--gc-sections")
    assert_placed(tmp_path / "app", ["f0", "main"])
    assert "garbage" not in layout(tmp_path / "app")


@pytest.mark.parametrize("kind", ["rcs", "rcsT"])
@pytest.mark.parametrize(
    ("edit", "links", "dropped"),
    [
        ({}, 1, []),
        ({"calls": NAMES[1:]}, 1, []),
        ({"cold_calls": NAMES[-2:]}, 2, []),
        ({"calls": [*NAMES[2:-1], NAMES[2]]}, 4, ["f1"]),
        ({"cold_calls": ["f1"]}, 4, ["f19"]),
    ],
)
def test_a_relink_drops_what_an_edit_leaves_unused(tmp_path, kind, edit, links, dropped):
    build(tmp_path, kind=kind, size=13)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "mold", *WORDS)
    # A call takes 5 bytes, so the function keeps its size.
    build(tmp_path, kind=kind, size=13 + 5 * (18 - len(edit.get("calls", NAMES[1:-1]))), **edit)
    assert count_links(tmp_path, "mold", *WORDS) == links
    assert [name for name in NAMES if name not in layout(tmp_path / "app")] == dropped
    assert_same_as_clean_build(tmp_path, "mold", *WORDS)
