"""Training from a test suite, and checking its profiles, with every build system."""

import pytest
from sample import DRIVERS, SHAPES_ORDER, TARGETS, Site

from support import LINKORDER, assert_placed, write, write_script

CONFIG = """\
defaults:
  algorithm: startup
  train: "{source}/suite {target:app} {target:host} {target:plugin}"
  cwd: data
  env: {APP_ARGUMENT: ""}
  allow_failure: true
targets:
  app: {on_error: fail}
  shapes:
  plugin:
"""
# It runs in `data` only, and ends with a failing test.
SUITE = 'test -f marker && "$1" $APP_ARGUMENT && "$2" "$3"; exit 1'


@pytest.mark.parametrize("driver", DRIVERS)
def test_one_run_of_the_suite_trains_every_target_and_another_checks_them(tmp_path, driver):
    site = Site.under(tmp_path, DRIVERS[driver]).create(CONFIG, TARGETS, opted_in=False)
    write_script(site.source / "suite", SUITE)
    write(site.source, {"data/marker": ""})
    assert "3 of 3 targets ordered" in site.linkorder_build().stderr
    site.assert_app_works()
    assert_placed(site.output("shapes"), SHAPES_ORDER)
    assert site.app_runs() == 1

    check = [LINKORDER, "train", "--check", "--min-coverage=100", "-B", site.build]
    assert site.run(*check).stdout.count("covers 100% of the code") == 3
    assert site.app_runs() == 2

    # The host starts to call a function that no profile has, and the suite changes too.
    profiles = {path: path.read_bytes() for path in site.source.glob("profiles/*")}
    host = (site.source / "host.c").read_text()
    host = host.replace("int shape_0(int)", "int shape_7(int), shape_0(int)")
    write(site.source, {"host.c": host.replace("(argc)", "(shape_7(argc))")})
    write(site.source, {"linkorder.yaml": CONFIG.replace('""', "backwards")})
    built = site.linkorder_build()
    assert "app: the `train` commands have changed" in built.stdout + built.stderr
    result = site.run(*check, status=1)
    assert "shape_7" in result.stdout
    assert "shapes: the profile is stale" in result.stderr and "error: app" not in result.stderr
    assert profiles == {path: path.read_bytes() for path in profiles} and len(profiles) == 3
