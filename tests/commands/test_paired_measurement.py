import math
import os
import random
import sys

import pytest

from linkorder.compare.paired import measure_rivals, paired_ratio
from linkorder.compare.ranking import Candidate, rank
from linkorder.compare.sample import Sample, measure_command, measure_workload
from linkorder.recorder.workload import Workload
from support import run

ALLOCATE = "x = b'x' * (60 << 20)"


def test_memory_is_the_commands_own(tmp_path):
    ballast = b"x" * (150 << 20)
    command = [sys.executable, "-S", "-c", ALLOCATE]
    sample = measure_command(command, tmp_path)
    kilobytes = int(run("/usr/bin/time", "-f", "%M", *command).stderr)
    assert sample.peak_bytes == pytest.approx(kilobytes * 1024, rel=0.05)
    assert sample.peak_bytes < len(ballast)
    assert measure_command(["true"], tmp_path).peak_bytes == 0


def test_cpu_time_leaves_out_waiting(tmp_path):
    work = "import time; time.sleep(0.3)\nwhile time.process_time() < 0.1: pass"
    sample = measure_command([sys.executable, "-S", "-c", work], tmp_path)
    assert 0.099 <= sample.cpu_seconds <= sample.seconds - 0.29


def test_a_servers_memory_counts(tmp_path):
    server = [sys.executable, "-c", f"{ALLOCATE}; open('up', 'w'); import signal; signal.pause()"]
    sample = measure_workload(Workload(tmp_path, [["true"]], server, ["test", "-f", "up"], 100))
    assert sample.peak_bytes > 60 << 20


def test_each_round_runs_everyone_in_a_new_order():
    log = []
    rivals = {name: lambda n=name: log.append(n) or Sample(ord(n), 0, 0) for name in "abc"}
    samples = measure_rivals(rivals, rounds=20).samples
    assert samples == {name: [Sample(ord(name), 0, 0)] * 20 for name in "abc"}
    assert log[:3] == list("abc"), "the warm-up"
    rounds = {"".join(log[at : at + 3]) for at in range(3, 63, 3)}
    assert len(rounds) > 3 and all(sorted(order) == list("abc") for order in rounds)


def noisy_rivals(noise, count=2):
    draw = random.Random(0).lognormvariate
    return {str(name): lambda: Sample(draw(0, noise), 0, 0) for name in range(count)}


def test_rounds_go_on_until_the_interval_is_tight():
    rounds = []
    for noise in (0.0001, 0.005, 0.02):
        measurement = measure_rivals(noisy_rivals(noise), seconds=math.inf)
        ratio = measurement.ratio("1", "0")
        assert ratio.high - ratio.low <= 0.006
        rounds.append(len(measurement.samples["0"]))
    assert 10 == rounds[0] < rounds[1] < rounds[2]


@pytest.mark.parametrize(("rivals", "rounds"), [(2, 10), (40, 11)])
def test_when_time_is_up_there_are_just_enough_rounds_for_intervals(rivals, rounds):
    assert len(measure_rivals(noisy_rivals(0.5, rivals), seconds=0).samples["0"]) == rounds


SPIN = "while time.process_time() < 0.15: pass"
SPIN_TWICE = f"child = os.fork()\n{SPIN}\nchild and os.wait()"
WORKLOADS = {
    "serial": SPIN,
    "parallel": SPIN_TWICE,
    "parallel, and mostly asleep": f"time.sleep(0.4)\n{SPIN_TWICE}",
}


@pytest.mark.parametrize("kind", WORKLOADS)
def test_only_a_serial_workload_is_pinned(kind, tmp_path):
    allowed = os.sched_getaffinity(0)
    note = "open('processors', 'w').write(str(len(os.sched_getaffinity(0))))"
    command = [sys.executable, "-S", "-c", f"import os, time\n{WORKLOADS[kind]}\n{note}"]
    measure_rivals({"only": lambda: measure_command(command, tmp_path)}, rounds=1)
    assert int((tmp_path / "processors").read_text()) == (1 if kind == "serial" else len(allowed))
    assert os.sched_getaffinity(0) == allowed


@pytest.mark.parametrize(
    ("count", "low", "high"), [(5, 0, math.inf), (6, 1, 6), (10, 2, 9), (20, 6, 15), (100, 40, 61)]
)
def test_the_interval_has_the_ranks_of_the_sign_tests_tables(count, low, high):
    values = random.Random(0).sample(range(1, count + 1), count)
    assert paired_ratio(values, [1] * count) == ((count + 1) / 2, low, high)


def test_the_interval_holds_the_true_ratio_despite_disturbed_runs():
    chance = random.Random(1)

    def run_time(true_time):
        return true_time * chance.lognormvariate(0, 0.01) * chance.choices([1, 3], [9, 1])[0]

    ratios = [
        paired_ratio([run_time(0.9) for _ in range(60)], [run_time(1) for _ in range(60)])
        for _ in range(500)
    ]
    assert 470 <= sum(ratio.low <= 0.9 <= ratio.high for ratio in ratios) < 500
    assert all(abs(ratio.value - 0.9) < 0.01 for ratio in ratios)


def ranked(rivals, current="auto", seed=0, baseline=None):
    """`rivals` has each name's true time and its misses. The machine's drift dwarfs the noise."""
    draw = random.Random(seed).lognormvariate
    drift = [draw(0, 0.5) for _ in range(30)]

    def runs(time):
        return [Sample(time * slowness * draw(0, 0.01), 0, 0) for slowness in drift]

    candidates = [
        Candidate([name], 5000, misses, runs(time))
        for name, (time, misses) in ({"none": (1, 9000)} | rivals).items()
    ]
    return rank("app", candidates, {}, current, baseline and runs(baseline))


def test_noise_is_rarely_taken_for_a_gain():
    rivals = {f"a{number}": (1, 100) for number in range(8)}
    # Separate 95% intervals would find a winner about 15 times in 100.
    results = [ranked(rivals, current="a0", seed=seed) for seed in range(300)]
    assert sum(result.recommended != "a0" for result in results) <= 10
    assert sum(result.is_faster for result in results) <= 10


def test_time_decides():
    rivals = {"cdsort": (0.9, 500), "affinity": (0.95, 100), "random": (0.5, 1)}
    result = ranked(rivals, current="affinity")
    assert (result.recommended, result.is_faster) == ("cdsort", True)
    assert "less time than affinity" in result.verdict
    assert ranked({"cdsort": (1.2, 1)}, current="cdsort").recommended == "none"


@pytest.mark.parametrize("current", ["none", "cdsort", "affinity"])
def test_predictions_alone_never_change_the_algorithm(current):
    result = ranked({"cdsort": (1, 500), "affinity": (1, 5), "hfsort": (1, 1)}, current)
    assert result.recommended == current and "noise" in result.verdict


def test_the_control_is_never_recommended():
    assert ranked({"random": (0.9, 5), "cdsort": (1, 5)}, current="random").recommended == "none"


def test_the_gain_is_that_of_the_configured_build_over_the_baseline():
    rivals = {"auto": (0.9, 5), "cdsort": (0.8, 5)}
    assert ranked(rivals).gain.value == pytest.approx(0.9, abs=0.01)
    assert ranked(rivals, baseline=1.5).gain.value == pytest.approx(0.6, abs=0.01)
