"""Every status is true, in every build system, also after a build that was killed."""

import os
import shutil
import signal
import subprocess

import driver_cmake as cmake
import pytest
from sample import APP_CONFIG, C_DRIVERS, DRIVERS, TARGETS, USER_CONFIG, Site

from linkorder import api
from linkorder.doctor.project import check_project
from support import LINKORDER, run, write, write_script

KILLED_CONFIG = """\
targets:
  app: {algorithm: startup, train: ["{target}", "./kill-if training"], pgo: true}
"""


@pytest.fixture(params=DRIVERS)
def site(tmp_path, request):
    return Site.under(tmp_path, DRIVERS[request.param])


def assert_all_say(site, reason):
    """The CI check, doctor and the API."""
    folder = ["-B", site.build]
    assert reason in site.run(LINKORDER, "report", *folder, "--min-match=90", status=1).stderr
    (report,) = api.report(site.build)
    assert not report.ordered and reason in report.problem
    problems = [
        f.text for f in check_project(site.source, None, site.build) if f.level == "problem"
    ]
    assert len(problems) == 1 and reason in problems[0]


def test_linkorder_build_relinks_whatever_is_not_ordered(site):
    site.create(USER_CONFIG, opted_in=True)
    app = site.output("app")
    site.linkorder_build(env={"LINKORDER_PLAIN": "1"})
    assert_all_say(site, "linked under LINKORDER_PLAIN")
    plain = app.read_bytes()
    assert site.rebuilt(site.linkorder_build) == {"app"}
    site.assert_app_works()

    app.write_bytes(plain)
    assert_all_say(site, "`linkorder build` restores the order")
    assert site.rebuilt(site.linkorder_build) == {"app"}
    site.assert_app_works()

    shutil.rmtree(next(site.build.glob(".linkorder/*/link.json")).parent)
    problems = [
        f.text for f in check_project(site.source, None, site.build) if f.level == "problem"
    ]
    assert problems == [f"it is not ordered: {app} was linked without linkorder"]
    assert site.rebuilt(site.linkorder_build) == {"app"}

    for path in (site.build / ".linkorder").rglob("*"):
        if path.is_file() and not path.is_symlink():
            path.write_text('{"version": [')
    assert "1 of 1 target ordered" in site.linkorder_build().stderr

    run("strip", app)
    assert "1 of 1 target ordered" in site.linkorder_build().stderr
    assert run("nm", app).stdout == ""


def test_failed_training_fails_the_build_and_gives_its_reason(site):
    config = 'targets:\n  shapes: {train: "./suite {target:host} {target:plugin}"}\n'
    site.create(config, TARGETS, opted_in=False)
    write_script(site.source / "suite", '"$@"; echo "test 7 broke"; exit 3')
    summary = site.linkorder_build(status=1).stderr.partition("0 of 1 target ordered")[2]
    assert "shapes: not ordered: training failed" in summary and "status 3" in summary
    assert_all_say(site, "test 7 broke")


def test_a_build_that_orders_nothing_fails(tmp_path):
    site = Site.under(tmp_path, cmake).create("targets:\n  app:\n", opted_in=False)
    assert "error: no target was ordered" in site.linkorder_build(status=1).stderr
    site.assert_app_is_plain()
    write(site.source, {"linkorder.yaml": "targets:\n  app: {algorithm: none}\n"})
    site.linkorder_build()


def prepare_kills(site, tmp_path):
    """Gives the site a compiler and a train command that can kill `linkorder build`."""
    plan = tmp_path / "kill-plan"
    killer = f"""\
[ -f '{plan}' ] && read -r signal group first second <'{plan}' || exit 0
case "$*" in *$first*) case "$*" in *$second*) rm '{plan}'; kill -$signal -$group;; esac;; esac
"""
    write_script(tmp_path / "kill-if", killer)
    write_script(site.source / "kill-if", killer)
    write_script(tmp_path / "cc", f'gcc "$@" && \'{tmp_path}/kill-if\' "$@"')
    site.env["CC"] = str(tmp_path / "cc")

    def build_until(number, first, second=""):
        """Signals all of `linkorder build` after the first command that has both words."""
        command = [LINKORDER, "build", site.source, "-B", site.build, "-j1", "--retrain"]
        script = f"echo {number.name[3:]} $$ {first} {second} >'{plan}'; exec \"$@\""
        shell = ["env", "--default-signal", "sh", "-c"]  # `nohup` would have SIGHUP ignored.
        words = [*shell, script, "sh", *command, "--", *site.driver.arguments(site)]
        options = {"env": os.environ | site.env, "start_new_session": True, "capture_output": True}
        result = subprocess.run(words, **options)
        assert result.returncode == -number, (result.stdout + result.stderr).decode()

    return build_until


def assert_nothing_is_instrumented(folder):
    built = [path for path in folder.rglob("*") if path.name in ("app", "libsteps.a")]
    assert built
    for path in filter(os.path.isfile, built):
        assert "gcov" not in run("nm", path).stdout, path


@pytest.mark.parametrize("driver", C_DRIVERS.values(), ids=C_DRIVERS)
def test_no_ordinary_build_ships_instrumented_code_after_a_kill(driver, tmp_path):
    site = Site.under(tmp_path, driver).create(KILLED_CONFIG, opted_in=True)
    build_until = prepare_kills(site, tmp_path)
    site.driver.configure(site)
    site.driver.build(site)

    build_until(signal.SIGKILL, "-fprofile-generate=", "steps.c")
    site.driver.build(site)
    assert_nothing_is_instrumented(site.build)

    build_until(signal.SIGKILL, "training")
    assert site.is_instrumented("app")
    assert_all_say(site, "an unfinished `linkorder build`")
    assert "can't be used" in site.run(LINKORDER, "train", "-B", site.build, status=1).stderr
    if site.driver is cmake:  # The others build before they install.
        with pytest.raises(AssertionError, match="instrumented"):
            cmake.install(site, tmp_path / "prefix")
        assert not (tmp_path / "prefix").exists()
        cmake.build(site)
    site.driver.install(site, tmp_path / "prefix")
    assert_nothing_is_instrumented(tmp_path / "prefix")
    site.assert_app_works(app=tmp_path / "prefix/bin/app")


def test_a_hangup_leaves_no_instrumented_program_and_keeps_the_last_profile(tmp_path):
    site = Site.under(tmp_path, cmake).create(KILLED_CONFIG, opted_in=False)
    site.env["CMAKE_GENERATOR"] = "Unix Makefiles"
    build_until = prepare_kills(site, tmp_path)
    site.linkorder_build()
    optimised = site.output("app").read_bytes()
    build_until(signal.SIGHUP, "training")
    assert not site.output("app").exists()
    cmake.build(site)
    assert site.output("app").read_bytes() == optimised


def test_a_stage_replaces_only_a_profile_that_this_folder_recorded(tmp_path):
    site = Site.under(tmp_path, cmake).create(opted_in=False)
    profile = site.source / "profiles/app.profile"
    site.linkorder_build()
    write(site.source, {"linkorder.yaml": APP_CONFIG + "    pgo: true\n"})
    assert "app: trained" in site.linkorder_build().stderr

    site.record_backwards()
    own = profile.read_bytes()
    (compiler_profile,) = site.build.glob(".linkorder/stages/pgo/profile-*")
    next(compiler_profile.rglob("*.gcda")).write_text("damaged")
    messages = site.linkorder_build().stderr
    assert "pgo: training" in messages and "keeping profiles/app.profile" in messages
    assert profile.read_bytes() == own
