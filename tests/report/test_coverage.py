"""`linkorder train --check`."""

import re

import pytest

from commands.small_project import snapshot
from linkorder import api
from support import linkorder, run, symbols, write

STEPS = 120
"""More than a window holds, so that a loop over them is counted in many windows."""
YAML = 'targets:\n  app:\n    train: ["{target} once", "{target} loop"]\n'


def link(folder, *, start="start", step="step"):
    """The program runs one large function once, and many small ones again and again."""
    steps = "".join(
        f'void {step}{n}(void) {{ __asm__(".fill 20,1,0x90"); }}\n' for n in range(STEPS)
    )
    calls = "".join(f"{step}{n}();" for n in range(STEPS))
    source = f"""{steps}
void keep(void) {{ __asm__(".fill 50000,1,0x90"); }}
static void {start}(void) {{ __asm__(".fill 10000,1,0x90"); }}
int main(int count, char **words) {{
  keep(), {start}();
  if (*words[1] == 'l') for (int i = 0; i < 50; ++i) {{ {calls} }}
}}"""
    write(folder, {"app.c": source})
    run("gcc", "-ffunction-sections", "-c", "app.c", cwd=folder)
    return linkorder("link", "--", "gcc", "-fuse-ld=lld", "app.o", "-o", "app", cwd=folder)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path, {"linkorder.yaml": YAML})
    link(tmp_path)
    return tmp_path


def test_a_fresh_profile_passes_and_nothing_is_written(folder):
    before = snapshot(folder / "profiles")
    result = linkorder("train", "--check", "--min-coverage", "100", cwd=folder)
    assert "covers 100% of the code that ran, and 100% of the executions" in result.stdout
    assert re.search(rf"{{target}} loop +{STEPS} +3\.2 KiB +0\n", result.stdout)
    assert "warning" not in result.stdout + result.stderr
    assert snapshot(folder / "profiles") == before


def test_much_new_code_lowers_the_share_of_bytes(folder):
    link(folder, start="begin")
    [coverage] = api.coverage(folder)
    [size] = [one.size for one in symbols(folder / "app") if one.name == "begin"]
    assert coverage.newcomers == [("begin", "app.c", size, 2)]
    ran = sum(one.size for one in coverage.contributions)
    assert coverage.share == pytest.approx(1 - size / ran) and 0.8 < coverage.share < 0.85
    assert [one.newcomers for one in coverage.contributions] == [1, 0]
    assert api.coverage_problems([coverage], 85) and not api.coverage_problems([coverage], 80)


def test_a_new_hot_path_fails_even_where_the_whole_profile_still_matches(folder):
    write(folder, {"linkorder.yaml": YAML.replace("loop", "other")})
    linkorder("train", cwd=folder)
    write(folder, {"linkorder.yaml": YAML})
    assert "the `train` commands have changed" in link(folder).stderr
    report = linkorder("report", "--min-match", "100", cwd=folder).stdout
    assert "the `train` commands have changed" in report

    result = linkorder("train", "--check", cwd=folder, status=1)
    assert re.search(r"covers 9\d\.\d% of the code that ran, and 0\.\d% of the exec", result.stdout)
    assert len(re.findall(r"\n +step\d+ +27 B", result.stdout)) == 10
    assert f"and {STEPS - 10} more" in result.stdout and "have changed" in result.stdout
    assert "app: the profile is stale" in result.stderr

    linkorder("train", cwd=folder)
    assert "have changed" not in link(folder).stderr


def test_a_profile_that_cannot_be_checked_fails(folder):
    def problem():
        return linkorder("train", "--check", "--min-coverage=0", cwd=folder, status=1).stderr

    write(folder, {"linkorder.yaml": YAML.replace('"{target} once"', "'false'")})
    assert "app: training failed: `false`" in problem()
    assert api.report(folder)[0].ordered
    write(folder, {"linkorder.yaml": YAML, "profiles/app.profile": "linkorder profile 1 9\n"})
    assert "damaged" in problem()
    (folder / "profiles/app.profile").unlink()
    assert "app.profile is missing" in problem()
    assert "needs --check" in linkorder("train", "--min-coverage=9", cwd=folder, status=2).stderr
