"""What every build system does alike. sample.py says how to add one."""

import shutil
from dataclasses import replace

import pytest
from sample import (
    APP_CONFIG,
    APP_ORDER,
    C_DRIVERS,
    COMPILERS,
    DRIVERS,
    FULL_CONFIG,
    TARGETS,
    USER_CONFIG,
    Site,
    has_function_sections,
)

from support import ROOT, layout, run, write

BACKWARDS = APP_ORDER[::-1]
both_compilers = pytest.mark.parametrize("compiler", COMPILERS)


@pytest.fixture(params=DRIVERS)
def driver(request):
    return DRIVERS[request.param]


@pytest.fixture
def compiler():
    return "gcc"


@pytest.fixture
def site(tmp_path, driver, compiler):
    return Site.under(tmp_path, driver, compiler)


@both_compilers
def test_opted_in_project_orders_every_kind_of_target(site, driver):
    site.create(FULL_CONFIG, TARGETS, opted_in=True)
    driver.configure(site)
    driver.build(site)
    site.assert_app_works()
    assert has_function_sections(site, "steps.c")

    driver.build(site, "linkorder-train")
    driver.build(site)
    site.assert_everything_works()
    assert site.rebuilt(lambda: driver.build(site)) == set()


@both_compilers
def test_linkorder_build_orders_an_unmodified_project(site, driver):
    site.create(FULL_CONFIG + "  hots:\n", TARGETS, opted_in=False)
    sources = {path: path.read_bytes() for path in site.source.rglob("*") if path.is_file()}
    result = site.linkorder_build()
    site.assert_everything_works()
    assert "3 of 3 targets ordered" in result.stderr
    assert "'hots' matches no target; did you mean 'host'?" in result.stdout + result.stderr
    assert sources == {path: path.read_bytes() for path in sources}

    assert site.rebuilt(site.linkorder_build) == set()
    assert site.app_runs() == 1


def test_yaml_profile_and_order_file_relink_and_nothing_else_does(site, driver):
    site.create(opted_in=True)
    driver.configure(site)
    driver.build(site)
    site.assert_app_works()
    app, profile = site.output("app"), site.source / "profiles/app.profile"

    def rebuild():
        return site.rebuilt(lambda: driver.build(site))

    assert rebuild() == set()
    site.record_backwards()
    assert rebuild() == {app.name}
    site.assert_app_works(BACKWARDS)

    profile.unlink()
    assert rebuild() == {app.name}
    site.assert_app_works()

    for files, order in [
        ({"linkorder.yaml": USER_CONFIG}, ["step_7", "step_0"]),
        ({}, ["step_3", "step_2", "step_5"]),
    ]:
        write(site.source, files | {"app.order": "\n".join(order)})
        assert rebuild() == {app.name}
        site.assert_app_works(order)
    assert rebuild() == set()


def test_a_profile_that_one_build_folder_trains_is_noticed_by_another(site, driver):
    site.create(APP_CONFIG.replace("fail", "warn"), opted_in=True)
    waiting = replace(site, build=site.build.with_name("other"))
    driver.configure(waiting)
    driver.build(waiting, env={"LINKORDER_TRAIN_LATER": "1"})
    waiting.assert_app_is_plain()
    assert not (site.source / "profiles").exists()

    driver.configure(site)
    driver.build(site)
    driver.build(waiting)
    waiting.assert_app_works()
    assert site.app_runs() == 1

    # No build has run here since the one that trained the profile.
    (site.source / "profiles/app.profile").unlink()
    driver.build(site)
    assert site.app_runs() == 2


def test_another_version_of_linkorder_relinks(site, driver, tmp_path):
    package = shutil.copytree(ROOT / "core/linkorder", tmp_path / "site-packages/linkorder")
    site.env["PYTHONPATH"] = str(package.parent)
    site.create(USER_CONFIG, opted_in=True)
    driver.configure(site)
    driver.build(site)
    with open(package / "__init__.py", "a") as file:
        file.write('__version__ = "99"\n')
    assert site.rebuilt(lambda: driver.build(site)) == {"app"}


def test_install_clean_and_the_users_flags_behave_as_before(site, driver, tmp_path):
    site.env["CFLAGS"] += " -Dstep_7=users_name"
    site.env["LDFLAGS"] = "-Wl,--defsym=users_symbol=0"
    site.create(opted_in=True)
    driver.configure(site)
    driver.build(site)
    assert "users_name" in layout(site.output("app"))
    assert "users_symbol" in run("nm", site.output("app")).stdout

    driver.install(site, tmp_path / "prefix")
    site.assert_app_works(app=tmp_path / "prefix/bin/app")

    driver.clean(site)
    assert not site.output("app").exists()
    driver.build(site)
    site.assert_app_works()
    assert site.app_runs() == 1


def test_a_mistake_in_the_yaml_stops_the_build(site, driver):
    site.create(opted_in=True)
    driver.configure(site)
    write(site.source, {"linkorder.yaml": APP_CONFIG + "    algoritm: cdsort\n"})
    result = driver.build(site, status=None)
    assert result.returncode != 0
    assert "linkorder.yaml:6: targets.app: unknown key 'algoritm'" in result.stdout + result.stderr


@both_compilers
@pytest.mark.parametrize("driver", C_DRIVERS.values(), ids=C_DRIVERS)
def test_pgo_is_applied_once_and_splits_cold_code_off(site, driver):
    site.create(APP_CONFIG + "    pgo: true\n", TARGETS, opted_in=False)
    site.linkorder_build()
    site.assert_app_works()
    assert "step_6.cold" in layout(site.output("app"))
    for name in ("app", "host"):
        assert not site.is_instrumented(name)
    assert site.app_runs() == 2  # Instrumented, then recorded.

    assert site.rebuilt(site.linkorder_build) == set()
    assert site.app_runs() == 2
