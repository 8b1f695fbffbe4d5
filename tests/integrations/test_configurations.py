"""Configurations, cross builds, chosen targets and `init`, which every build system does alike."""

import shutil
from dataclasses import replace

import pytest
from sample import (
    APP_CONFIG,
    APP_ORDER,
    DRIVERS,
    SHAPES_ORDER,
    TARGETS,
    Check,
    Site,
    Target,
    has_function_sections,
)

from linkorder.config import load_config
from support import assert_placed, run, write

APP = Target("app", "executable", ("app.c", "steps.c"))
PROFILE = "profiles/app.profile"


@pytest.fixture(params=[name for name, own in DRIVERS.items() if hasattr(own, "CONFIGURATIONS")])
def site(tmp_path, request):
    return Site.under(tmp_path, DRIVERS[request.param])


def variant(site, name, **changes):
    """Another build folder of the same sources."""
    return replace(site, build=site.build.with_name(name), env=dict(site.env), **changes)


def build(site, **options):
    site.driver.configure(site)
    return site.driver.build(site, **options)


def files_in(folder):
    """Without SCons's own database, which lies among the sources."""
    paths = [path for path in folder.rglob("*") if path.name != ".sconsign.dblite"]
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_a_debug_build_is_left_alone_until_the_yaml_lists_it(site):
    site.configuration = "debug"
    site.create(names=[APP], opted_in=True)
    before = files_in(site.source)
    build(site)
    assert files_in(site.source) == before
    assert not has_function_sections(site, "steps.c")
    assert site.app_runs() == 0

    listed = "configurations: [DEBUG]\n" + APP_CONFIG + "    profile: p/{config}-{arch}\n"
    write(site.source, {"linkorder.yaml": listed})
    site.driver.build(site)
    site.assert_app_works()
    name = f"{site.driver.CONFIGURATIONS['debug']}-{run('uname', '-m').stdout.strip()}"
    assert [path.name for path in site.source.glob("p/*")] == [name]
    result = site.driver.build(site, "linkorder-train")
    assert f"p/{name}" in result.stdout + result.stderr


def test_a_new_folder_is_a_release_one_and_debug_never_replaces_its_profile(site):
    site.configuration = "unchosen"
    site.create(names=[APP], opted_in=False)
    site.linkorder_build()
    site.assert_app_works()
    profile = (site.source / PROFILE).read_bytes()

    debug = variant(site, "debug", configuration="debug")
    refusal = debug.linkorder_build("--retrain", status=1).stderr
    names = site.driver.CONFIGURATIONS
    assert f"trained in the configuration {names['release']}, not {names['debug']}" in refusal
    assert (site.source / PROFILE).read_bytes() == profile
    debug.assert_app_works()  # It was asked for, so it is ordered by the profile that there is.


def test_with_training_off_a_build_only_applies_profiles(site):
    site.env["LINKORDER_TRAIN"] = "never"
    site.create(APP_CONFIG + "    pgo: true\n", [APP], opted_in=True)
    site.run("git", "init", "-q")
    write(site.source, {".git/info/exclude": ".sconsign.dblite\n"})
    before = site.run("git", "status", "--short").stdout
    result = build(site)
    assert "LINKORDER_TRAIN=never" in result.stdout + result.stderr
    site.linkorder_build()
    assert "turns training off" in site.run("linkorder", "train", status=1).stderr
    site.assert_app_is_plain()
    assert site.app_runs() == 0
    assert site.run("git", "status", "--short").stdout == before

    site.record_backwards()
    site.driver.build(site)
    site.assert_app_works(APP_ORDER[::-1])


def test_build_makes_what_training_needs_and_only_the_chosen_targets(site):
    host = replace(TARGETS["host"], is_default=False)
    unused = replace(APP, name="unused", sources=("tiny.c",), is_default=False)  # It can't link.
    targets = [APP, TARGETS["shapes"], TARGETS["plugin"], host, unused]
    entry = '  shapes:\n    algorithm: startup\n    train: "{target:host} {target:plugin}"\n'
    site.create(APP_CONFIG + entry, targets, opted_in=False)
    assert "1 of 1 target ordered" in site.linkorder_build("--target", "shapes").stderr
    assert_placed(site.output("shapes"), SHAPES_ORDER)
    assert not site.output("app").exists()

    site.output("host").unlink()
    assert "2 of 2 targets ordered" in site.linkorder_build().stderr
    assert site.output("host").exists()
    assert "did you mean 'shapes'" in site.linkorder_build("--target=shape", status=2).stderr


def test_a_cross_build_trains_through_its_emulator_when_asked(site):
    cross = variant(site, "cross", is_cross=True)
    cross.env["CC"] = "aarch64-linux-gnu-gcc"
    cross.create(names=[APP], opted_in=True)
    build(cross)
    assert site.app_runs() == 0
    site.driver.build(cross, "linkorder-train")
    site.driver.build(cross)
    cross.assert_app_works_on_aarch64()

    profile = (site.source / PROFILE).read_bytes()
    assert "it was trained on aarch64" in site.linkorder_build("--retrain", status=1).stderr
    assert (site.source / PROFILE).read_bytes() == profile


def test_an_opted_in_project_builds_without_linkorder(site, tmp_path):
    site.create(names=[APP], opted_in=True)
    tools = tmp_path / "tools"
    tools.mkdir()
    for name in ("meson", "scons"):
        (tools / name).symlink_to(shutil.which(name))
    write(tools, {"sitecustomize.py": "import sys\nsys.modules['linkorder_scons'] = None\n"})
    site.env |= {"PATH": f"{tools}:/usr/bin:/bin", "PYTHONPATH": str(tools)}
    assert not shutil.which("linkorder", path=site.env["PATH"])
    build(site)
    site.assert_app_is_plain()


CHECKED_HOST = """\
#include <stdio.h>
#include <stdlib.h>
int shape_0(int), shape_3(int), shape_5(int);
int main(int argc, char **argv) {
  if (!getenv("MODE") || !fopen(argv[1], "r")) return 1;
  return shape_3(shape_0(shape_5(argc))) < 0;
}
"""


def test_what_init_writes_works_unedited(site):
    check = Check(("input.txt",), folder="my data", environment={"MODE": "a b"})
    host = replace(TARGETS["host"], name="host_test", checks=(check,), is_default=False)
    idle = replace(APP, name="idle", sources=("app.c",), links=("steps",))
    app = replace(idle, name="app", checks=(Check(),))
    site.create(
        "", [TARGETS["steps"], TARGETS["shapes"], TARGETS["plugin"], app, idle, host], opted_in=True
    )
    write(site.source, {"host.c": CHECKED_HOST, "my data/input.txt": ""})
    config = site.source / "linkorder.yaml"
    config.unlink()
    before = set(site.source.rglob("*"))
    result = site.run("linkorder", "init", "--", *site.driver.arguments(site))
    assert set(site.source.rglob("*")) == before | {config}
    assert "no test runs them: idle, plugin" in result.stderr
    assert str(site.source.parent.parent) not in config.read_text()
    entries = load_config(config).targets
    assert {name: len(own.train) for name, own in entries.items()} == {"app": 1, "shapes": 1}

    assert "2 of 2 targets ordered" in site.linkorder_build().stderr
    site.run("linkorder", "report", "-B", site.build, "--min-match=100")
