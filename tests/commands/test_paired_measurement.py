import math
import random
import sys

import pytest
from scipy import stats

from linkorder.compare.paired import (
    Sample,
    interleave,
    measure_command,
    measure_workload,
    paired_ratio,
)
from linkorder.compare.ranking import Candidate, rank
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
    samples = interleave({name: lambda n=name: log.append(n) or n for name in "abc"}, 20)
    assert samples == {name: [name] * 20 for name in "abc"}
    rounds = {"".join(log[at : at + 3]) for at in range(0, 60, 3)}
    assert len(rounds) > 3 and all(sorted(order) == list("abc") for order in rounds)


def test_the_interval_is_that_of_a_paired_t_test():
    draw = random.Random(1).lognormvariate
    a, b = ([draw(0, 0.2) for _ in range(12)] for _ in "ab")
    test = stats.ttest_rel(list(map(math.log, a)), list(map(math.log, b)))
    for comparisons in (1, 5):
        expected = map(math.exp, test.confidence_interval(1 - 0.05 / comparisons))
        assert paired_ratio(a, b, comparisons)[1:] == pytest.approx(tuple(expected))


def ranked(rivals, current="auto", seed=0, pages=5000):
    """`rivals` has each name's true time and its misses. The machine's drift dwarfs the noise."""
    draw = random.Random(seed).lognormvariate
    drift = [draw(0, 0.5) for _ in range(10)]
    candidates = [
        Candidate([name], pages, misses, [Sample(time * d * draw(0, 0.01), 0, 0) for d in drift])
        for name, (time, misses) in ({"none": (1, 9000)} | rivals).items()
    ]
    return rank("app", candidates, {}, current)


def test_noise_is_rarely_taken_for_a_gain():
    rivals = {f"a{number}": (1, 100) for number in range(8)}
    # Separate 95% intervals would find a winner about 15 times in 100.
    assert sum(ranked(rivals, seed=seed).is_faster for seed in range(300)) <= 15


def test_time_decides_before_predictions():
    result = ranked({"cdsort": (0.9, 500), "affinity": (0.95, 100), "random": (0.5, 1)})
    assert (result.recommended, result.is_faster) == ("cdsort", True)
    assert "less time than the plain link" in result.verdict
    assert ranked({"cdsort": (1.2, 1)}).recommended == "none"


def test_predictions_decide_within_noise():
    rivals = {"cdsort": (0.9, 500), "affinity": (0.9, 100), "auto": (0.9, 103)}
    result = ranked(rivals, current="cdsort")
    assert result.recommended == "affinity" and "cdsort, auto is noise" in result.verdict
    assert ranked(rivals, current="auto").recommended == "auto"


def test_no_gain_is_explained():
    result = ranked({"cdsort": (1, 500)})
    assert not result.is_faster and "noise" in result.verdict and "small" not in result.verdict
    assert "too small" in ranked({"cdsort": (1, 500)}, pages=20).verdict
