"""The check of a linked binary, and the reading of linker scripts, on made-up cases."""

import random
from itertools import combinations

import pytest

from linkorder.link.scripts import parse_script
from linkorder.program.model import InputSection
from linkorder.program.placement import in_place


@pytest.mark.parametrize("seed", range(20))
def test_the_most_sections_that_rise_count_as_placed(seed):
    starts = [16 * n for n in random.Random(seed).sample(range(8), 8)]
    rising = [c for n in range(9) for c in combinations(starts, n) if list(c) == sorted(c)]
    found = tuple(starts[index] for index in in_place(starts, [16] * 8, []))
    assert found in rising and len(found) == max(map(len, rising))


def test_other_code_between_two_sections_or_a_missing_one_counts_against_the_order():
    assert in_place([0, 16, 64, None, 80], [16] * 5, unordered=[32]) == [0, 1, 4]
    assert in_place([0, 64], [60, 16], unordered=[32]) == [0, 1]


@pytest.mark.parametrize(
    ("body", "free"),
    [
        ("*(.text .text.*)", "f hot startup"),
        ("*(.text.hot) *(.text.startup) ; *(.text*)", "f hot startup"),
        ("KEEP(*(.text.startup)) *(.text*)", "f hot"),
        ("a = .; *(.text.hot) b = .; *(.text*)", "f startup"),
        ("*(.text.hot) . = ALIGN(4096); *(.text*)", "f startup"),
        ("KEEP (*(SORT_BY_NAME(.text.f*))) *(.text*)", "hot startup"),
        ("*(EXCLUDE_FILE(*crt0.o) .text .text.*)", "f hot startup"),
        ("*libx.a:part.o(.text*) *(.text*)", ""),
        ("*libx.a:(.text.f) *(.text*)", "hot startup"),
        ("*other.o(.text*) /* *(.text.f) */ *(.text*)", "f hot startup"),
        ("part.o *(.text*)", ""),
        ("*(.text)", ""),
    ],
)
def test_what_a_script_leaves_free(body, free):
    text = f"SECTIONS {{ .text.x : {{ }} .text 0x100 : AT(0) {{ {body} }} >rom }}"
    script = parse_script(text, ".text", None, "", [])
    sections = {
        n: InputSection(0, 1, f".text.{n}", "lib/libx.a(part.o)") for n in ("f", "hot", "startup")
    }
    assert [name for name, section in sections.items() if script.lets_move(section)] == free.split()
