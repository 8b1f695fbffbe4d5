"""A kill or a full disk never leaves a damaged profile, or an output that looks finished."""

import itertools
import os
import random
import resource
import shutil
import signal
import sys
import threading
from functools import partial

import pytest
from linking import LINKERS, ORDER, SOURCES, compile_all, link, link_ordered, want_order

from linkorder.link.command import LinkCommand
from linkorder.link.staging import open_staging
from linkorder.profile.store import load_profile
from support import assert_placed, layout, run, write, write_script

TRAINING = 'targets:\n  app:\n    algorithm: startup\n    train: "{target}"\n'
FILE_EVENTS = {"open", "os.rename", "os.remove", "os.mkdir", "os.utime", "subprocess.Popen"}

pytestmark = pytest.mark.usefixtures("temporary_folder")


def first_build(folder, linker):
    """Gives the objects, the program and its profile."""
    objects = compile_all(folder, SOURCES)[::-1]  # So that the plain binary has another order.
    write(folder, {"linkorder.yaml": TRAINING})
    link(folder, linker, *objects)
    assert layout(folder / "app", {"main", "a1", "b1"}) == ["main", "a1", "b1"]
    return objects, folder / "app", folder / "profiles/app.profile"


def kill_at(step, delay):
    """Kills the launcher and its children, `delay` seconds after its `step`th change to a file."""

    def install():
        os.setpgid(0, 0)
        steps, launcher = itertools.count(), os.getpid()

        def kill():
            os.killpg(launcher, signal.SIGKILL)

        def hook(event, arguments):
            reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
            if event in FILE_EVENTS and not reads and next(steps) == step:
                threading.Timer(delay, kill).start() if delay else kill()

        sys.addaudithook(hook)

    return install


@pytest.mark.parametrize("linker", ["bfd", "mold"])
def test_kills_at_random_moments(tmp_path, linker):
    generator = random.Random(linker)
    objects, app, profile = first_build(tmp_path, linker)
    expected = app.read_bytes()
    step, kills, status = 0, 0, -signal.SIGKILL
    while status:  # Until the link is over before its kill.
        step += generator.randint(1, 4)
        app.unlink()
        profile.unlink()
        before = kill_at(step, generator.choice([0, generator.random() / 200]))
        status = link(tmp_path, linker, *objects, status=None, before=before).returncode
        assert status in (0, -signal.SIGKILL)
        kills += bool(status)
        assert not profile.exists() or load_profile(profile).functions
        if not app.exists() or app.stat().st_mtime < (tmp_path / "main.o").stat().st_mtime:
            link(tmp_path, linker, *objects)  # As a build would.
        assert app.read_bytes() == expected
    assert kills >= 5


def test_a_child_that_outlives_a_killed_training_does_not_hold_up_the_next_link(tmp_path):
    objects, app, profile = first_build(tmp_path, "bfd")
    expected = app.read_bytes()
    app.unlink()
    profile.unlink()
    reader, writer = os.pipe()

    def die_on_starting_the_workload(event, arguments):
        if event == "subprocess.Popen" and app.exists():
            if not os.fork():  # Like a child that hasn't reached `exec` yet.
                os.close(writer)
                os.read(reader, 1)
            os.kill(os.getpid(), signal.SIGKILL)

    with open(reader), open(writer, "w"):
        before = partial(sys.addaudithook, die_on_starting_the_workload)
        link(tmp_path, "bfd", *objects, status=-signal.SIGKILL, before=before)
        assert app.stat().st_mtime == 0
        link(tmp_path, "bfd", *objects)
    assert app.read_bytes() == expected


@pytest.mark.parametrize("linker", LINKERS)
def test_a_full_disk(tmp_path, linker):
    objects, app, profile = first_build(tmp_path, linker)
    expected, printed = app.read_bytes(), run(app).stdout
    statuses = set()
    for limit, retrain in [(0, False), (300, True), (5_000, False), (17_000, True), (50_000, True)]:
        app.unlink()
        shutil.rmtree(tmp_path / ".linkorder")
        if retrain:
            profile.unlink()

        def before(limit=limit):
            resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            sys.stderr = open(os.devnull, "w")  # noqa: SIM115

        status = link(tmp_path, linker, *objects, status=None, before=before).returncode
        statuses.add(bool(status))
        assert not app.exists() if status else run(app).stdout == printed
        assert not profile.exists() or load_profile(profile).functions
        link(tmp_path, linker, *objects)
        assert app.read_bytes() == expected
    assert statuses == {False, True}
    assert not [*tmp_path.rglob("*.partial"), *tmp_path.glob(".app.*")]


def test_a_map_that_was_cut_short_is_not_believed(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    cut = 'for a; do case $a in -Map=*) sed -i "/text.b2/,\\$d" "${a#*=}";; esac; done'
    write_script(tmp_path / "cc", f'gcc "$@" || exit\n{cut}')
    want_order(tmp_path, ORDER)
    assert "map is incomplete" in link(tmp_path, "bfd", *objects, compiler="./cc").stderr


def test_a_link_keeps_clear_of_a_staging_folder_that_is_still_in_use(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    with open_staging(LinkCommand(("cc", "-o", str(tmp_path / "app")))) as other:
        other.binary.write_text("half written")
        link_ordered(tmp_path, "bfd", *objects)
        assert other.binary.read_text() == "half written"
    assert_placed(tmp_path / "app", ORDER)
