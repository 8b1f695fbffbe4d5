"""Damaged input gives a result or one of our errors, and nothing else."""

import lzma
import os
import random
from pathlib import Path

import pytest

from link.linking import c_functions, c_main, compile_all
from linkorder.config import load_config
from linkorder.errors import LinkOrderError
from linkorder.ordering.compute import compute_order
from linkorder.ordering.evidence import gather_evidence
from linkorder.ordering.formats import FORMATS
from linkorder.profile.merge import merge_profiles
from linkorder.profile.store import load_profile, save_profile
from linkorder.program.model import program_of_binary
from linkorder.program.objects import program_of_objects
from support import run, write

ROUNDS = int(os.environ.get("LINKORDER_FUZZ_ROUNDS", 300))
FIXTURE = Path(__file__).with_name("version-1.profile")
PIECES = [
    *(b"\0", b"\xff" * 8, b"\0" * 8, b"\x80", b"\n", b"\r", b"\t", b" ", b"-1", b"9" * 5000),
    *(b"/", b"\\", b"(", b")", b"[", b"{", b":", b"=", b"#", b"0x", b"'", b'"', b",", b"."),
    *("²".encode(), "٣".encode(), b"\\ud800", b"\\u0000", b"null", b"*a", b"<<: ", b"1e999"),
]
TEXTS = {
    "list": "# a.c\nf\ng/1\nmain\n.text.g\ng/a.c/2\na.c;g\n.text.[fg]*\n",
    "graph": "# calls\nmain f 10\nf g 0x20\ng g 0\n",
    "fdata": "1 main 4 1 f 0 0 5\n1 f 8 1 g/1 0 1 2\n0 [unknown] 0 1 main 0 0 1\n4 f 0 4 t 8 1\n",
    "no_lbr": "no_lbr cycles:u:\n1 main 4 5\n1 f 8 2\n1 g/a.c/1 0 1\n",
    "bolt's yaml": (
        "---\nheader:\n  profile-version: 1\nfunctions:\n  - name: main\n    fid: 1\n    exec: 4\n"
        "    blocks:\n      - bid: 0\n        calls: [ { off: 0x1F, fid: 2, cnt: 10 } ]\n"
        "  - name: 'f'\n    fid: 2\n    blocks: [ { bid: 0, events: 3 } ]\n...\n"
    ),
    "callgrind": (
        "creator: callgrind-3\npositions: instr line\nevents: Ir Dr\nob=(1) /x/app\nfl=(1) a.c\n"
        "fn=(1) main\n0x10 3 5 1\nfi=(2) b.h\ncob=(1)\ncfi=(1)\ncfn=(2) f'2\ncalls=2 0x9 1\n"
        "+1 * 7\njump=1 +2 *\n* *\nfn=(2)\n-4 2 7\ntotals: 12\n"
    ),
    "perf": (
        "# header\napp 1 1.0: PERF_RECORD_MMAP2 1/1: [0x1000(0x2000) @ 0 0:0 0 0]: r-xp /x/app\n"
        "app 1 1.5: 1 cycles: \n\t 1130 f+0x0 (/x/app)\n\t 1150 main+0x9 (/x/app)\n\n"
        "app 1 1.6: 1 cycles:  1140 g+0x1 (/x/app)f+0x2(/x/app)/g+0x0(/x/app)/P/-/-/0/ \n"
        " 2140 0x2150/0x2140/P/-/-/0  0x2131/0x2150/M/-/-/3\n"
    ),
}
YAML = """\
defaults: &base
  algorithm: random
  options: {seed: 3}
targets:
  app:
    <<: *base
    train: ["{target} 'a b'", [sh, -c, "x"]]
    profile: a.profile
    timeout: 1e-3
    on_error: fail
  "p*": {algorithm: user, order: x, pgo: off}
"""


def mutants(data):
    chance = random.Random(len(data))
    # Binary files are mostly padding, which isn't worth damaging.
    places = [at for at in range(len(data)) if any(data[max(at - 3, 0) : at + 1])]
    for _ in range(ROUNDS):
        mutant = bytearray(data)
        for _ in range(chance.randint(1, 3)):
            at, piece = chance.choice(places), chance.choice(PIECES)
            start, end, new = chance.choice(
                [
                    *[(at, at + 1, chance.randbytes(1)), (at, at + len(piece), piece)] * 3,
                    (at, at, piece),
                    (at, at + chance.randint(1, 20), b""),
                    (at, at, data[chance.choice(places) :][:30]),
                    (at, len(data), b""),
                ]
            )
            mutant[start:end] = new
        yield bytes(mutant)


def fuzz(path, inputs, use):
    """The first input is sound, and must be read."""
    refused = 0
    for number, data in enumerate(inputs):
        path.unlink(missing_ok=True)
        path.write_bytes(data)
        try:
            use()
        except (LinkOrderError, OSError) as error:
            assert number, error
            refused += 1
    assert refused


def with_mutants(data):
    return [data, *mutants(data)]


def print_orders(program, profiles, binary=None):
    binding = gather_evidence(program, profiles, binary).binding
    _, clusters = compute_order(binding, "user" if binding.problem.runs else "exec-count", {})
    for name in ("symbols", "json") if binary else ("symbols", "json", "sections", "script"):
        FORMATS[name](binding, clusters).encode("utf-8", "surrogateescape")
    return binding.profile


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzz")
    source = c_functions("f", "g") + c_main("f", "g")
    compile_all(folder, {"a.c": source}, "-pg")
    run("gcc", "-pg", "-o", "app", "a.o", cwd=folder)
    run("./app", cwd=folder)
    code = "".join(f'.section .text.{n},"ax"\n.type {n},@function\n{n}: .long 0\n' for n in "fg")
    write(folder, {"s.s": f'.file "s.c"\n.globl f\n{code}.cg_profile f, g, 5\n', "list": "f\ng\n"})
    for name, options in {"rel": [], "crel": ["--crel"], "big": ["-triple=powerpc"]}.items():
        run("llvm-mc-19", "-filetype=obj", *options, "s.s", "-o", f"{name}.o", cwd=folder)
    run("ld.lld-19", "-shared", "-N", "-o", "linked", "rel.o", cwd=folder)
    run("cp", "rel.o", "a_member_with_a_long_name.o", cwd=folder)
    run("ar", "rc", "regular.a", "a_member_with_a_long_name.o", cwd=folder)
    run("ar", "rcT", "thin.a", "rel.o", "a.o", cwd=folder)
    return folder


@pytest.mark.parametrize("name", [*TEXTS, "gmon.out"])
def test_other_tools_profiles(built, tmp_path, name):
    data = TEXTS[name].encode() if name in TEXTS else (built / name).read_bytes()
    program, path = program_of_binary(built / "app"), tmp_path / "profile"
    fuzz(path, with_mutants(data), lambda: print_orders(program, [path], built / "app"))


def test_our_own_profile(built, tmp_path):
    program, path = program_of_objects([str(built / "a.o")]), tmp_path / "profile"
    whole = FIXTURE.read_bytes()
    payload = lzma.decompress(whole.partition(b"\n")[2])
    repacked = [
        b"linkorder profile 1 %d\n%s" % (len(mutant), lzma.compress(mutant, preset=0))
        for mutant in mutants(payload)
    ]

    def use():
        save_profile(tmp_path / "merged", merge_profiles([(load_profile(path), 1e9)]))
        print_orders(program, [path])

    fuzz(path, with_mutants(whole) + repacked, use)


@pytest.mark.parametrize("name", ["rel.o", "crel.o", "big.o", "regular.a", "thin.a"])
def test_objects_and_archives(built, name):
    path = built / f"damaged-{name}"
    inputs = with_mutants((built / name).read_bytes())
    fuzz(path, inputs, lambda: print_orders(program_of_objects([str(path)]), []))


def test_linked_binaries(built, tmp_path):
    path = tmp_path / "linked"
    inputs = with_mutants((built / "linked").read_bytes())
    fuzz(path, inputs, lambda: print_orders(program_of_binary(path), [built / "list"], path))


def test_the_yaml(tmp_path):
    path = tmp_path / "linkorder.yaml"
    fuzz(path, with_mutants(YAML.encode()), lambda: load_config(path))
