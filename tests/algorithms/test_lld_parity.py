"""hfsort and cdsort, through `linkorder order`, against the layouts that lld makes itself."""

import json
import re
from itertools import product
from random import Random
from string import Template

import pytest

from linkorder import algorithms, cli
from linkorder.algorithms.call_graph import greedy
from linkorder.algorithms.problem import Problem
from linkorder.profile.model import Call
from support import run, write

LINKERS = ["ld.lld-19", "ld.lld-22"]
ALGORITHMS = ["hfsort", "cdsort"]


def random_link(folder, seed):
    """(objects, None) with profile sections, and (objects, text) with the same calls as text.

    Those for the text have no such sections, because lld 19 would add the two up.
    """
    random = Random(seed)
    sizes = random.choice([[16], [1, 2, 16, 32], range(1, 3000), [8, 100, 5000, 300_000]])
    weights = random.choice([[1], [0, 1, 2, 9, 10, 90], range(10**6), [0, 1, 10**4, 10**13]])
    count = 170 if seed % 25 == 0 else random.randint(2, 40)
    sources, names = [[], []], [[], []]
    for index in range(count):
        home, size = random.randrange(2), random.choice(sizes)
        # The two objects may each have a static function of one name.
        static = random.random() < 0.2 and f"s{index % 4}" not in names[home]
        aliases = [f"s{index % 4}" if static else f"f{index}"]
        aliases += [f"alias{index}"] * (random.random() < 0.2)
        sources[home].append(f'.section .text.{index},"ax"')
        for name in aliases:
            sources[home] += [f".type {name},@function", f".size {name},{size}", f"{name}:"]
            sources[home] += [] if static else [f".globl {name}"]
            for visible in [names[home]] if static else names:
                visible.append(name)
        sources[home].append(f".zero {size}")
    text = []
    for source, visible in zip(sources, names, strict=True):
        source += [".if SECTIONS", '.section .llvm.call-graph-profile,"eM",@0x6fff4c09,8']
        calls = [(visible[0], visible[-1], 1)] if visible else []
        for _ in range(random.randint(0, 2 * len(visible))):
            caller, callee = (
                random.choice(visible),
                visible[int(len(visible) * random.random() ** 3)],
            )
            ends = random.choices(
                [(caller, callee), (caller, caller), random.choice(calls)[:2], (caller, "absent")],
                [16, 1, 2, 1],
            )[0]
            calls.append((*ends, random.choice(weights)))
        for caller, callee, weight in calls:
            source += [f".reloc .,R_X86_64_NONE,{end}" for end in (caller, callee)]
            source.append(f".quad {weight}")
            text.append(f"{caller} {callee} {weight}\n")
    write(folder, {"graph.txt": "".join(text)})
    for name, source in zip("ab", sources, strict=True):
        write(folder, {f"{name}.s": "\n".join([".weak absent", *source, ".endif", ""])})
        for flag in "01":
            run("as", f"--defsym=SECTIONS={flag}", f"{name}.s", f"-o{name}{flag}.o", cwd=folder)
    return [
        ([str(folder / f"{name}{flag}.o") for name in "ab"], text)
        for flag, text in [(1, None), (0, folder / "graph.txt")]
    ]


def lld_layout(linker, algorithm, objects, text=None):
    """(object, section) by address. Names wouldn't do: aliases and statics make them ambiguous."""
    options = [f"--call-graph-profile-sort={algorithm}", "--unresolved-symbols=ignore-all"]
    options += [f"--call-graph-ordering-file={text}"] if text else []
    link_map = run(linker, "--threads=1", "-e0", "-o/dev/null", "-M", *options, *objects).stdout
    return re.findall(r" [1-9a-f][0-9a-f]* +\d+ {9}(/.*):\((\.text.*)\)$", link_map, re.MULTILINE)


def our_layout(folder, algorithm, objects, text=None):
    output = folder / "order.json"
    options = ["--algorithm", algorithm, "--format", "json", "-o", str(output)]
    assert cli.main(["order", *options, *(["--profile", str(text)] if text else []), *objects]) == 0
    return [(item["object"], item["section"]) for item in json.loads(output.read_text())["order"]]


def assert_same_layout(folder, linker, algorithm, objects, text=None):
    ours = our_layout(folder, algorithm, objects, text)
    theirs = lld_layout(linker, algorithm, objects, text)
    assert ours and theirs[: len(ours)] == ours, (linker, algorithm, text)
    return ours, theirs[len(ours) :]


@pytest.mark.parametrize("seed", range(200))
def test_random_graph(tmp_path, seed):
    # Each algorithm meets both linkers and both sources; which goes with which alternates.
    linkers = LINKERS if seed % 2 else LINKERS[::-1]
    for linker, (objects, text) in zip(linkers, random_link(tmp_path, seed), strict=True):
        for algorithm in ALGORITHMS:
            _, rest = assert_same_layout(tmp_path, linker, algorithm, objects, text)
            assert rest == sorted(rest, key=lambda item: (item[0], int(item[1][len(".text.") :])))


@pytest.mark.parametrize(
    ("algorithm", "threshold"), [("hfsort", 0), ("cdsort", 0), ("cdsort", 10**18)]
)
def test_a_graph_that_fills_chains_compiled_or_not(tmp_path, monkeypatch, algorithm, threshold):
    random, count, number = Random(1), 5000, {}
    pairs = [(random.randrange(count), int(count * random.random() ** 3)) for _ in range(15000)]
    pairs = [tuple(number.setdefault(end, len(number)) for end in pair) for pair in pairs]
    calls = [Call(*pair, int(random.paretovariate(0.5))) for pair in dict.fromkeys(pairs)]
    sizes = [random.choice([16, random.randint(1, 900)]) for _ in number]
    monkeypatch.setattr(greedy, "_SCORINGS_WORTH_COMPILING", threshold)
    source = [f'.section .text.{i},"ax"\nf{i}: .zero {size}\n' for i, size in enumerate(sizes)]
    text = [f"f{caller} f{callee} {weight}\n" for caller, callee, weight in calls]
    write(tmp_path, {"a.s": "".join(source), "graph.txt": "".join(text)})
    run("as", "a.s", "-o", "a.o", cwd=tmp_path)

    chosen = algorithms.load(algorithm)
    clusters = chosen.order(Problem(sizes, calls=calls), chosen.options())

    assert algorithm != "cdsort" or max(map(len, clusters)) == 128
    for linker in LINKERS:
        theirs = lld_layout(linker, algorithm, [tmp_path / "a.o"], tmp_path / "graph.txt")
        assert [f".text.{node}" for nodes in clusters for node in nodes] == [s for _, s in theirs]


WORDS = Template("""
#include <algorithm>
#include <map>
#include <string>
#include <vector>
static int twist(int x) { return x * 31 % 1009; }
int $name(int rounds) {
  std::map<std::string, std::vector<int>> index;
  for (int i = 0; i < rounds; i++) index[std::to_string(twist(i) % $modulus)].push_back(twist(i));
  int sum = 0;
  for (auto &entry : index) {
    std::$sort(entry.second.begin(), entry.second.end());
    sum += entry.second.front();
  }
  return sum;
}
""")


def test_clang_pgo_build(tmp_path):
    """Templates bring COMDAT copies, and calls into the shared libraries have no section."""
    sources = {
        "few.cpp": WORDS.substitute(name="few", modulus=7, sort="sort"),
        "many.cpp": WORDS.substitute(name="many", modulus=90, sort="stable_sort"),
        "main.cpp": "int few(int), many(int); int main() { return few(900) + many(5000) < 0; }",
    }
    write(tmp_path, sources)
    compiler = ["clang++-19", "-O1", "-fno-inline", "-ffunction-sections", *sources]
    run(*compiler, "-fprofile-generate", "-o", "app", cwd=tmp_path)
    run("./app", cwd=tmp_path, env={"LLVM_PROFILE_FILE": "app.profraw"})
    run("llvm-profdata-19", "merge", "app.profraw", "-o", "app.profdata", cwd=tmp_path)
    run(*compiler, "-fprofile-use=app.profdata", "-c", cwd=tmp_path)
    objects = [str((tmp_path / name).with_suffix(".o")) for name in sources]
    text = tmp_path / "graph.txt"
    assert cli.main(["order", "--format", "call-graph", "-o", str(text), *objects]) == 0

    bare = [f"{path}.bare" for path in objects]
    for path, copy in zip(objects, bare, strict=True):
        run("llvm-objcopy-19", "--wildcard", "--remove-section=*.call-graph-profile", path, copy)

    for linker, algorithm in product(LINKERS, ALGORITHMS):
        for source in [(objects, None), (bare, text)]:
            ours, _ = assert_same_layout(tmp_path, linker, algorithm, *source)
            assert len(ours) > 100
