"""A binary depends on its inputs and profile, and never on what was built before."""

import math
import random
from array import array
from collections import Counter
from dataclasses import replace

import pytest
from linking import (
    AS_IF_COMPILED,
    LINKERS,
    ORDER,
    SOURCES,
    TWO_HELPERS,
    assert_runs_as_plain,
    assert_same_as_clean_build,
    c_functions,
    compile_all,
    count_links,
    link,
    link_ordered,
    s_function,
    want_order,
    with_helper,
)

from linkorder.config import load_config
from linkorder.link.cache.live_code import new_code, save_live_code
from linkorder.link.history import read_history
from linkorder.link.replay import evidence_of, replay_link, replay_probe
from linkorder.profile.model import Call, FunctionId, Profile, Windows
from linkorder.profile.store import save_profile
from linkorder.support.sizes import size_class
from support import assert_placed, layout, linkorder, run, symbols, write, write_script


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("kind", ["rcs", "rcsT"])
def test_an_edit_to_cold_code_costs_one_link(tmp_path, linker, kind):
    def build(*cold):
        compile_all(tmp_path, TWO_HELPERS | {"b.c": c_functions(*cold) + with_helper("b")})
        run("ar", kind, "libab.a", "a.o", "b.o", cwd=tmp_path)
        return count_links(tmp_path, linker, "main.o", "-L.", "-lab")

    want_order(tmp_path, ["b", FunctionId("helper", "b.c"), "main"])
    assert [build("c1"), build("c0", "c1", "c2")] == [2, 1]
    assert "c2" in layout(tmp_path / "app")
    assert_same_as_clean_build(tmp_path, linker, "main.o", "-L.", "-lab")


@pytest.mark.parametrize("linker", LINKERS)
def test_random_edits_give_the_bytes_of_a_clean_build(tmp_path, linker):
    generator = random.Random(linker)
    names = [f"f{number}" for number in range(12)]
    sizes = dict.fromkeys(names, 8)
    calls = [Call(*generator.sample(range(8), 2), generator.randrange(1, 99)) for _ in range(14)]
    profile = Profile([FunctionId(name) for name in names[:8]], calls=calls)
    save_profile(tmp_path / "profiles/app.profile", profile)
    write(tmp_path, {"linkorder.yaml": "targets:\n  app:\n    algorithm: cdsort\n"})
    links = []
    for step in range(6):
        sizes[generator.choice(names[:8] if step % 2 else names[8:])] += generator.choice([1, 300])
        text = "".join(
            f'void {n}(void) {{ __asm__(".fill {size},1,0x90"); }}\n' for n, size in sizes.items()
        )
        # From the fifth step on, a static function has a profiled name.
        duplicate = "static __attribute__((used)) void f1(void) {}" * (step >= 4)
        objects = compile_all(tmp_path, {"f.c": text, "main.c": duplicate + "int main(void) {}"})
        links.append(count_links(tmp_path, linker, *objects))
        assert_same_as_clean_build(tmp_path, linker, *objects)
    assert links[:4] == [2, 2, 1, 2]


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_a_library_that_appears_later_is_not_hidden_by_a_copy(tmp_path, linker):
    compile_all(tmp_path, TWO_HELPERS, "-fPIC")
    run("ar", "rcs", "libb.a", "b.o", cwd=tmp_path)
    words = ["main.o", "a.o", "-L.", "-lb", "-Wl,-rpath,$ORIGIN"]
    want_order(tmp_path, ["a", FunctionId("helper", "b.c"), "main"])
    link_ordered(tmp_path, linker, *words)
    run("gcc", "-shared", "b.o", "-o", "libb.so", cwd=tmp_path)
    link(tmp_path, linker, *words)
    assert "libb.so" in run("readelf", "-d", tmp_path / "app").stdout


def test_a_thin_archives_member_is_read_afresh(tmp_path):
    compile_all(tmp_path, SOURCES)
    run("ar", "rcsT", "libab.a", "a.o", "b.o", cwd=tmp_path)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "mold", "main.o", "libab.a")
    compile_all(tmp_path, {"a.c": SOURCES["a.c"].replace("+ 1", "+ 2")})
    link_ordered(tmp_path, "mold", "main.o", "libab.a")
    assert_runs_as_plain(tmp_path, "mold", "main.o", "libab.a")


@pytest.mark.parametrize(
    ("compiler", "flag", "linker"),
    [
        ("gcc", "-flto", "bfd"),
        ("gcc", "-flto", "mold"),
        ("clang", "-flto=thin", "lld"),
        ("clang", "-flto", "mold"),
    ],
)
def test_lto_relinks(tmp_path, compiler, flag, linker):
    want_order(tmp_path, ORDER)
    for text in (SOURCES["a.c"], SOURCES["a.c"].replace("+ 1", "+ 2")):
        words = [*compile_all(tmp_path, SOURCES | {"a.c": text}, flag, compiler=compiler), flag]
        link_ordered(tmp_path, linker, *words, compiler=compiler)
    assert_runs_as_plain(tmp_path, linker, *words, compiler=compiler)
    assert_same_as_clean_build(tmp_path, linker, *words, compiler=compiler)


@pytest.mark.parametrize("linker", LINKERS)
def test_a_first_link_that_trains_equals_a_build_from_its_profile(tmp_path, linker):
    objects = compile_all(tmp_path, SOURCES)
    write(tmp_path, {"linkorder.yaml": 'targets:\n  app:\n    train: "{target}"\n'})
    assert " placed" in link(tmp_path, linker, *objects).stderr
    assert_same_as_clean_build(tmp_path, linker, *objects)


def test_a_new_profile_at_the_same_path_gives_a_new_order(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    for order in (ORDER, ORDER[::-1]):
        want_order(tmp_path, order)
        link_ordered(tmp_path, "bfd", *objects)
        assert_placed(tmp_path / "app", order)


def test_the_last_link_is_repeated_without_touching_the_build(tmp_path):
    build = tmp_path / "build"
    objects = compile_all(build, SOURCES)
    want_order(build, ORDER)
    link_ordered(build, "mold", *objects, "-s", "-Wl,-Map=app.map")
    before = {path: path.read_bytes() for path in build.rglob("*") if path.is_file()}
    (last,) = read_history(build)
    settings = load_config(build / "linkorder.yaml").settings_for("app")

    probe = replay_probe(last, tmp_path / "probed")
    assert len(evidence_of(last, probe).binding.nodes) == len(ORDER)
    assert replay_link(last, settings, tmp_path / "ordered").functions_placed == len(ORDER)
    assert_placed(tmp_path / "ordered", ORDER)
    assert not replay_link(last, replace(settings, algorithm="none"), tmp_path / "plain").ordered
    assert layout(tmp_path / "plain") == layout(probe.binary) != layout(tmp_path / "ordered")
    assert before == {path: path.read_bytes() for path in build.rglob("*") if path.is_file()}


MANY = [f"f{number}" for number in range(600)]


def test_a_full_link_keeps_the_order_unless_the_problem_changed(tmp_path):
    order = random.Random(0).sample(MANY, len(MANY))
    want_order(tmp_path, order)
    saved = []
    for size, flag in [(200, "-pie"), (300, "-no-pie"), (400, "-no-pie")]:
        text = "".join(s_function(name, size) for name in MANY)
        objects = compile_all(
            tmp_path, {"f.s": AS_IF_COMPILED + text, "main.c": "int main(void) {}"}
        )
        link_ordered(tmp_path, "lld", *objects, flag)
        assert_placed(tmp_path / "app", order)
        saved.append(next(tmp_path.glob(".linkorder/*/order.json")).stat().st_mtime_ns)
    assert saved[0] == saved[1] != saved[2]


def want_affinity(folder, names, seed):
    generator = random.Random(seed)
    windows = Windows(array("I", range(len(names))), array("I", [0] * len(names)))
    for _ in range(60):
        windows.members.extend(generator.sample(range(len(names)), 100))
        windows.starts.append(len(windows.members))
        windows.weights.append(1)
        windows.continues.append(1)
    profile = Profile(list(map(FunctionId, names)), runs=[list(range(len(names)))], windows=windows)
    save_profile(folder / "profiles/app.profile", profile)
    write(folder, {"linkorder.yaml": "targets:\n  app:\n    algorithm: affinity\n"})


@pytest.mark.parametrize("linker", LINKERS)
def test_a_small_edit_to_hot_code_costs_one_link(tmp_path, linker):
    generator = random.Random(linker)
    sizes = {name: generator.choice([40, 250, 1000]) for name in MANY}
    want_affinity(tmp_path, MANY, linker)
    links = []
    for growth in (0, 1, 70, 3000):
        sizes |= {name: sizes[name] + growth for name in generator.sample(MANY, 20)}
        text = "".join(s_function(*pair) for pair in sizes.items())
        objects = compile_all(
            tmp_path, {"f.s": AS_IF_COMPILED + text, "main.c": "int main(void) {}"}
        )
        links.append(count_links(tmp_path, linker, *objects))
        if growth:
            assert_same_as_clean_build(tmp_path, linker, *objects)
    assert links == [2, 1, 1, 2]


@pytest.mark.parametrize("linker", ["lld", "mold"])
def test_an_edit_inside_a_section_of_several_functions_takes_a_full_link(tmp_path, linker):
    want_affinity(tmp_path, [*MANY, "hot"], 0)
    links = []
    for before, after in [(16, 48), (48, 16), (48, 17)]:
        shared = [("cold1", before), ("hot", 32), ("cold2", after)]
        text = "".join(s_function(name, 32) for name in MANY)
        text += "".join(s_function(*pair, section=".text") for pair in shared)
        objects = compile_all(
            tmp_path, {"f.s": AS_IF_COMPILED + text, "main.c": "int main(void) {}"}
        )
        links.append(count_links(tmp_path, linker, *objects))
    assert links == [2, 2, 2]


@pytest.mark.parametrize("size", [1, 181, 182, 362, 363, 4096, 5792, 5793, 10**9])
def test_a_size_class_is_the_nearest_power_of_two(size):
    assert size_class(size) == max(128, 2 ** round(math.log2(size)))


@pytest.mark.parametrize("linker", LINKERS)
def test_another_library_path_gives_the_other_library(tmp_path, linker):
    want_order(tmp_path, ["b", FunctionId("helper", "b.c"), "main"])
    for version in (1, 2):
        compile_all(tmp_path, TWO_HELPERS | {"b.c": with_helper("b", f"x * 100{version}")})
        (tmp_path / f"v{version}").mkdir()
        run("ar", "rcs", f"v{version}/libb.a", "b.o", cwd=tmp_path)
    printed = []
    for version in (1, 2):
        environment = {"LIBRARY_PATH": str(tmp_path / f"v{version}")}
        link_ordered(tmp_path, linker, "main.o", "a.o", "-lb", env=environment)
        printed.append(run(tmp_path / "app").stdout)
    assert printed == ["1010\n", "1011\n"]


@pytest.mark.parametrize("moment", ["-Map=", "copies"], ids=["probe link", "ordered link"])
@pytest.mark.parametrize("is_relink", [False, True])
def test_an_object_that_changes_during_a_link_is_not_missed(tmp_path, moment, is_relink):
    compile_all(tmp_path, {"a.c": SOURCES["a.c"].replace("+ 1", "+ 2")})
    (tmp_path / "a.o").rename(tmp_path / "new.o")
    objects = compile_all(tmp_path, SOURCES)
    swap = f"case $* in *{moment}*) [ ! -e swap ] || {{ cp new.o a.o; rm swap; }};; esac"
    write_script(tmp_path / "cc", f'gcc "$@" || exit\n{swap}')
    want_order(tmp_path, ORDER)
    if is_relink and moment == "copies":
        link_ordered(tmp_path, "mold", *objects, compiler="./cc")
    write(tmp_path, {"swap": ""})
    link(tmp_path, "mold", *objects, compiler="./cc")
    assert not (tmp_path / "swap").exists()
    link_ordered(tmp_path, "mold", *objects, compiler="./cc")
    assert_runs_as_plain(tmp_path, "mold", *objects)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (lambda f: want_order(f, ORDER[::-1]), "the settings or the profile has changed"),
        (
            lambda f: compile_all(f, {"a.c": SOURCES["a.c"]}, "-fno-function-sections"),
            "a.o: its section .text is new or has changed",
        ),
        (lambda f: next(f.glob(".linkorder/*/symbols.txt")).write_text(""), "symbols.txt has"),
        (lambda f: next(f.glob(".linkorder/*/cached-link.json")).write_text("[1]"), "damaged"),
    ],
)
def test_verbose_says_why_a_cached_link_was_rejected(tmp_path, edit, reason):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    link_ordered(tmp_path, "lld", *objects)
    edit(tmp_path)
    assert reason in link(tmp_path, "lld", *objects, env={"LINKORDER_VERBOSE": "1"}).stderr
    assert_same_as_clean_build(tmp_path, "lld", *objects)


def test_a_lone_function_that_comes_to_share_its_section_takes_a_full_link(tmp_path):
    want_affinity(tmp_path, [*MANY, "hot"], 0)
    links = []
    for lodger in ("", s_function("lodger", 5000, section=".text.hot")):
        text = "".join(s_function(name, 32) for name in [*MANY, "hot"]) + lodger
        objects = compile_all(
            tmp_path, {"f.s": AS_IF_COMPILED + text, "main.c": "int main(void) {}"}
        )
        links.append(count_links(tmp_path, "lld", *objects))
    assert links == [2, 2]


def test_a_relink_counts_the_hot_pages_of_the_new_binary(tmp_path):
    want_affinity(tmp_path, MANY, 0)
    for size in (200, 340):
        text = AS_IF_COMPILED + "".join(s_function(name, size) for name in MANY)
        objects = compile_all(tmp_path, {"f.s": text, "main.c": "int main(void) {}"})
        result = link(tmp_path, "lld", *objects, env={"LINKORDER_VERBOSE": "1"})
    hot = [symbol for symbol in symbols(tmp_path / "app") if symbol.name in MANY]
    pages = {at // 4096 for f in hot for at in (f.address, f.address + f.size - 1)}
    assert "-Map=" not in result.stderr and result.stderr.endswith(f"-> {len(pages)}\n")


def test_an_edit_to_a_plug_in_algorithm_takes_effect(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    entry_points = "[linkorder.algorithms]\nmine = mine:ALGORITHM\n"
    write(tmp_path, {"mine-1.dist-info/entry_points.txt": entry_points})
    write(tmp_path, {"mine-1.dist-info/METADATA": "Name: mine\nVersion: 1\n"})
    write(tmp_path, {"linkorder.yaml": "targets:\n  app:\n    algorithm: mine\n"})
    for step in (1, -1):
        source = "from linkorder.algorithms.problem import Algorithm\n"
        source += f"ALGORITHM = Algorithm('', lambda problem, _: [problem.runs[0][::{step}]])"
        write(tmp_path, {"mine.py": source})
        command = ["link", "--", "gcc", *objects, "-o", "app"]
        linkorder(*command, cwd=tmp_path, env={"PYTHONPATH": str(tmp_path)})
        assert_placed(tmp_path / "app", ORDER[::step])


def test_a_weak_function_that_an_earlier_object_now_defines_too(tmp_path):
    weak = c_functions("b1", prefix="__attribute__((weak)) ")
    want_order(tmp_path, ["main", "b3", "b1"])
    for extra in ("", weak):
        sources = {"a.c": SOURCES["a.c"] + extra, "b.c": weak + c_functions("b2", "b3")}
        objects = compile_all(tmp_path, SOURCES | sources)
        link_ordered(tmp_path, "mold", *objects)
    assert_placed(tmp_path / "app", ["main", "b3", "b1"])


def test_new_code_counts_a_name_that_occurs_once_more(tmp_path):
    generator = random.Random(0)
    for _ in range(500):
        last, now = (generator.choices([b"a", b"b"], k=generator.randint(1, 6)) for _ in range(2))
        save_live_code(tmp_path, last)
        expected = None if now == last else sorted(Counter(now) - Counter(last))
        found = new_code(tmp_path, now)
        assert (found and sorted(found)) == expected
