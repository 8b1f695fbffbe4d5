"""A wrongly decoded instruction would be replaced or moved wrongly. objdump is the oracle."""

import random
import re
from collections import namedtuple

import pytest
from recorder_support import build

from support import ROOT, run

HARNESS = """
#include <stdio.h>
#include "x86_64_decode.h"
int main(int count, char **arguments) {
  FILE *file = fopen(arguments[1], "rb");
  for (uint8_t code[32]; fread(code, sizeof code, 1, file);) {
    Instruction found = decode(code, code + 15);
    printf("%u %d ", found.length, found.flow == UNKNOWN);
    printf("%d %u\\n", found.is_movable, found.distance);
  }
}"""
ROW = re.compile(r"^ *([0-9a-f]+):\t([0-9a-f ]+)\t(.*)$", re.MULTILINE)
Decoded = namedtuple("Decoded", "length is_unknown is_movable distance_at")


@pytest.fixture(scope="module")
def decode(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decoder")
    harness = build(folder, HARNESS, flags=["-I", ROOT / "core/linkorder/recorder/runtime"])

    def decoded(instructions):
        (folder / "code").write_bytes(b"".join(code.ljust(32, b"\x90") for code in instructions))
        rows = run(harness, folder / "code").stdout.splitlines()
        return [Decoded(*map(int, row.split())) for row in rows]

    return decoded


def lengths_of(decoded):
    """None where the decoder gives up."""
    return [None if row.is_unknown and row.length == 1 else row.length for row in decoded]


def disassemble(*arguments):
    listing = run("objdump", "--insn-width=16", *arguments).stdout
    return [(int(at, 16), bytes.fromhex(code), text) for at, code, text in ROW.findall(listing)]


@pytest.mark.parametrize("library", ["libc.so.6", "libm.so.6"])
def test_real_code(decode, library):
    path = run("gcc", f"-print-file-name={library}").stdout.strip()
    instructions = sorted({code for _, code, _ in disassemble("-d", path)})
    known = [
        pair for pair in zip(instructions, lengths_of(decode(instructions)), strict=True) if pair[1]
    ]
    assert [code.hex() for code, length in known if length != len(code)] == []
    assert len(known) > 0.9 * len(instructions) > 10_000


def test_random_code(decode, tmp_path):
    generator = random.Random(1)
    prefixes = [b"", b"\x66", b"\xf3", b"\x48", b"\x66\x48", b"\x41", b"\x0f", b"\x66\x0f", b"\xc5"]
    samples = [(generator.choice(prefixes) + generator.randbytes(15))[:15] for _ in range(8000)]
    (tmp_path / "code").write_bytes(b"".join(code.ljust(32, b"\x90") for code in samples))
    rows = disassemble("-D", "-b", "binary", "-m", "i386:x86-64", tmp_path / "code")
    decoded = decode(samples)
    lengths = lengths_of(decoded)
    checked = [
        (code.hex(), text, lengths[at // 32] == len(code))
        for at, code, text in rows
        if at % 32 == 0 and lengths[at // 32] and "bad" not in text
    ]
    assert [row for row in checked if not row[2]] == []
    assert len(checked) > 3000

    moved = [
        (code, text, row)
        for at, code, text in rows
        if at % 32 == 0 and "bad" not in text and (row := decoded[at // 32]).is_movable
    ]
    assert len(moved) > 1000
    for code, text, row in moved:
        assert not re.search(r"\b(j\w+|call|ret|loop|i?div|xbegin|xabort)[bwlq]?\b", text), text
        if not re.search(r"\b(lea|nop)", text):
            assert set(re.findall(r"\((.*?)\)", text)) <= {"%rsp", "%rip"}, text
        relative = re.search(r"(-?0x\w+)\(%rip\)", text)
        field = code[row.distance_at :][:4] if row.distance_at else None
        assert (field and int.from_bytes(field, "little", signed=True)) == (
            relative and int(relative[1], 16)
        ), text
