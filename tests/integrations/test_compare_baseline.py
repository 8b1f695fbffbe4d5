"""`linkorder compare` measures against the project as built without the stages."""

import sys

import pytest
from sample import APP_CONFIG, C_DRIVERS, DRIVERS, Site

from support import LINKORDER, copy_example, linkorder, run, write

NOTE_CODE = """
import hashlib, subprocess, sys
subprocess.run(["objcopy", "-Obinary", "-j.text", sys.argv[1], "text"], check=True)
with open("seen", "a") as seen:
    print(hashlib.sha256(open("text", "rb").read()).hexdigest(), file=seen)
"""


@pytest.mark.parametrize("driver", C_DRIVERS)  # The sample is C, which Cargo's PGO leaves alone.
def test_the_baseline_is_built_once_and_the_build_is_restored(tmp_path, driver):
    site = Site.under(tmp_path, DRIVERS[driver]).create(opted_in=False)
    app, seen = site.output("app"), site.source / "seen"

    def code_seen_by(*command):
        site.run(*command)
        digests = seen.read_text().split()
        seen.unlink()
        return digests

    note_code = [sys.executable, "-c", NOTE_CODE]
    compare = [LINKORDER, "compare", "app", "-B", site.build, "--algorithm=none", "--runs=3"]
    site.linkorder_build(env={"LINKORDER_PLAIN": "1"})
    (plain,) = code_seen_by(*note_code, app)
    write(site.source, {"linkorder.yaml": APP_CONFIG + "    pgo: true\n"})
    site.linkorder_build()
    built = app.read_bytes()

    assert plain not in code_seen_by(*compare, "--orders-only", "--", *note_code, app)
    digests = code_seen_by(*compare, "--", *note_code, app)
    assert digests.count(plain) == 4 and len(set(digests)) == 3
    assert app.read_bytes() == built
    assert site.rebuilt(lambda: site.run(*compare)) == set()
    assert site.rebuilt(site.linkorder_build) == set()


def test_the_demos_interpreter_gives_the_right_answers(tmp_path):
    project = copy_example("lisp", tmp_path / "lisp")
    assert "built with pgo, lto" in linkorder("build", "-j1", cwd=project).stderr
    programs = [f"programs/{name}.lisp" for name in ("library", "train", "unseen")]
    answers = run(project / "build/lisp", *programs, cwd=project).stdout.split()
    assert answers[:4] == ["6765", "239", "true", "92"]
