"""What a recording says about the program, and how it keeps to its budget."""

import random
import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from recorder_support import TIGHT, build, call_names, names, record, window_names

from linkorder.profile.model import FunctionId
from linkorder.profile.store import load_profile, save_profile
from linkorder.recorder import log
from linkorder.recorder.binary import Binary
from linkorder.recorder.convert import to_profile
from linkorder.recorder.sampling import Sampling
from support import run, write

LEAVES = "volatile int sink;\n" + "".join(
    f"__attribute__((noinline)) void f{n}(void) {{ sink += {n}; }}\n" for n in range(40)
)


def leaves(function_names):
    return [name for name in function_names if re.fullmatch(r"f\d+", name)]


@pytest.mark.parametrize("seed, compiler", [(0, "gcc -O0"), (1, "gcc -O2 -no-pie"), (2, "clang")])
def test_a_known_trace_gives_exact_windows_and_first_calls(tmp_path, seed, compiler):
    generator = random.Random(seed)
    trace = [f"f{min(39, int(generator.expovariate(0.15)))}" for _ in range(400)]
    body = "".join(f"{name}();" for name in trace)
    app = build(
        tmp_path, f"#include <unistd.h>\n{LEAVES}int main() {{ {body} _exit(0); }}", compiler
    )
    _, profile = record(app, sampling=Sampling(window_functions=7))

    (first_calls,) = ([profile.functions[index].name for index in run] for run in profile.runs)
    start_up = first_calls[: first_calls.index("main") + 1]
    assert first_calls == [*start_up, *dict.fromkeys(trace)]
    expected = [[]]
    for name in start_up + trace:
        if name not in expected[-1]:
            if len(expected[-1]) == 7:
                expected.append([])
            expected[-1].append(name)
    assert window_names(profile) == expected
    assert list(profile.windows.weights) == [1] * len(expected)
    assert list(profile.windows.continues) == [0] + [1] * (len(expected) - 1)
    for function, samples in zip(profile.functions, profile.samples, strict=True):
        assert samples == sum(function.name in window for window in expected)

    save_profile(tmp_path / "profile", profile)
    assert load_profile(tmp_path / "profile") == profile


@pytest.mark.parametrize("compiler", ["gcc -O0", "gcc -O2", "clang -O2 -no-pie"])
def test_calls_and_return_sites_agree_with_objdump(tmp_path, compiler):
    source = f"""{LEAVES}
    __attribute__((noinline)) int outer(int x) {{
      volatile char frame[900]; frame[x] = 1; f1(); f2(); return frame[x] + x;
    }}
    int main(int count, char **words) {{ f3(); return outer(count) - 2; }}"""
    app = build(tmp_path, source, compiler)
    _, profile = record(app)
    name = [function.name for function in profile.functions]
    calls = [call for call in call_names(profile) if call[0] in ("main", "outer")]
    assert calls == [("main", "f3"), ("main", "outer"), ("outer", "f1"), ("outer", "f2")]

    listing = run("objdump", "--disassemble=outer", "--no-show-raw-insn", app).stdout
    rows = [(int(at, 16), text) for at, text in re.findall(r"(?m)^ +(\w+):\t(.*)", listing)]
    returns = {at - rows[0][0] for (_, text), (at, _) in pairwise(rows) if "call" in text}
    sites = zip(profile.windows.site_functions, profile.windows.site_offsets, strict=True)
    assert {offset for function, offset in sites if name[function] == "outer"} == {0} | returns


def test_duplicate_local_symbols_and_aliases_are_told_apart(tmp_path):
    helper = "static int helper(int x) {{ return {}; }} int {}(int x) {{ return helper(x); }}"
    files = {
        "a/util.c": helper.format("x * x * x + x / 7", "large"),
        "b/util.c": helper.format("x", "small"),
        "other.c": helper.format("x", "other"),
        "main.c": """int large(int), other(int); static int hidden(void) { return 0; }
            int shown(void) __attribute__((alias("hidden")));
            int main(void) { return large(0) + other(0) + shown(); }""",
    }
    write(tmp_path, files)
    run("gcc", *files, "-o", "app", cwd=tmp_path)
    _, profile = record(tmp_path / "app")
    assert {function for function in profile.functions if function.name == "helper"} == {
        FunctionId("helper", "util.c", 2),
        FunctionId("helper", "other.c", 0),
    }
    assert names(profile) & {"shown", "hidden", "small"} == {"shown"}


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    """Spends 60 ms of processor time in each of three phases, and then in the first one again."""
    source = f"""#include <time.h>
    #include <unistd.h>
    {LEAVES}
    static void phase(void (*a)(void), void (*b)(void), void (*c)(void)) {{
      for (clock_t end = clock() + 60000; clock() < end; a(), b(), c())
        for (clock_t next = clock() + 20; clock() < next;) continue;
    }}
    int main(int count, char **words) {{
      if (count > 1 && words[1][0] == '0') return f1(), f2(), f3(), f4(), 0;
      if (count > 1 && words[1][0] == 'd' && fork()) return 0;
      phase(f1, f2, f3), phase(f4, f5, f6), phase(f7, f8, f9), phase(f1, f2, f3);
    }}"""
    return build(tmp_path_factory.mktemp("phases"), source, "gcc -O0")


@pytest.mark.parametrize("arguments", [(), ("detached",)])
def test_sampling_goes_on_after_pauses(phases, arguments):
    _, profile = record(phases, phases, *arguments, sampling=replace(TIGHT, overhead=0.002))
    windows = profile.windows
    sampled = [
        w for w, weight in zip(window_names(profile), windows.weights, strict=True) if weight > 1
    ]
    assert {name for window in sampled for name in leaves(window)} >= {"f1", "f4", "f7"}
    assert list(windows.continues).count(0) >= 8


def test_a_new_command_is_recorded_after_many_short_ones(phases):
    script = f"for i in $(seq 50); do {phases} 0; done; {phases} long"
    sampling = Sampling(overhead=1e-6, start_allowance=0)
    assert "f9" in names(record(phases, "sh", "-c", script, sampling=sampling)[1])


def test_a_process_that_began_with_a_pause_is_recorded_if_it_lasts(tmp_path):
    source = f"""#include <stdlib.h>
    #include <unistd.h>
    {LEAVES}
    int main(int count, char **words) {{
      for (int left = atoi(words[1]); f1(), f2(), f3(), left; left--) usleep(10000);
      if (atoi(words[1])) f9();
    }}"""
    app = build(tmp_path, source)
    sampling = Sampling(overhead=1e-5, start_allowance=0, new_command_allowance=0)
    _, profile = record(app, "sh", "-c", f"{app} 0; {app} 130", sampling=sampling)
    runs = [leaves(profile.functions[index].name for index in run) for run in profile.runs]
    assert [sorted(run) for run in runs] == [["f1", "f2", "f3"], ["f1", "f2", "f3", "f9"]]
    assert "main" not in window_names(profile)[-1]


def test_many_short_processes_are_sampled(tmp_path):
    app = build(tmp_path, f"{LEAVES}int main(void) {{ f1(); }}")
    script = f"for i in $(seq 200); do {app}; done"
    sampling = Sampling(overhead=0.001, start_allowance=0, new_command_allowance=0)
    _, profile = record(app, "sh", "-c", script, sampling=sampling)
    assert len(profile.windows) < 100
    assert sum(profile.windows.weights) == 200
    assert len(profile.runs) == 1


def test_a_full_log_harms_nothing(tmp_path, capsys):
    app = build(tmp_path, f"{LEAVES}int main() {{ for (int i = 999; i--;) f1(), f2(), f3(); }}")
    outcome, profile = record(app, sampling=Sampling(2, burst_windows=999, events_per_halving=10))
    assert outcome == (0, "", "")
    assert 0 < len(profile.windows) < 120
    assert "the log filled up" in capsys.readouterr().err


def test_thinning_keeps_the_weight_of_each_part_of_the_run(tmp_path):
    app = build(tmp_path, f"{LEAVES}int main(void) {{}}")
    events = [(1, log.MARK_PROCESS, 1), (1, log.MARK_BURST, 0)]
    for function, windows in ((1, 3000), (2, 1000)):
        events += [(1, function, 0xFFFFFFFF), (1, log.MARK_WINDOW, 1000)] * windows
    sampling = Sampling(stretch_windows=4, max_members=800)
    profile = to_profile(np.array(events, np.uint32), Binary(app, app), sampling)
    windows = profile.windows
    assert len(windows) == 400
    assert np.bincount(windows.members, windows.weights) == pytest.approx([3000, 1000], rel=0.02)
    assert list(windows.continues) == [0, 1, 1, 1] * 100
    assert profile.samples == [3000, 1000]


def test_a_process_that_can_open_no_file_goes_on_logging(tmp_path):
    """Like a server that has changed its user or its root folder."""
    source = f"""#include <sys/resource.h>
    {LEAVES}
    int main(void) {{
      setrlimit(RLIMIT_NOFILE, &(struct rlimit){{0, 0}});
      for (int i = 0; i < 40000; i++) f1(), f2(), f3();
    }}"""
    _, profile = record(build(tmp_path, source), sampling=Sampling(2, allowance=60))
    samples = dict(zip(profile.functions, profile.samples, strict=True))
    assert [samples[FunctionId(name)] for name in ("f1", "f2", "f3")] == [40000] * 3


def test_functions_without_room_are_counted(tmp_path, capsys):
    # One byte long, and the next four would lead a jump back into the code.
    source = r"""int main(void) {}
    __asm__(".text\n.type cramped, @function\n cramped: ret\n.size cramped, 1\n.long 0");"""
    record(build(tmp_path, source))
    assert re.search(r"app: 1 of \d+ functions are too short", capsys.readouterr().err)
