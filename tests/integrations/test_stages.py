"""`lto` and `blocks`, alone and with `pgo`, in every build system."""

import shutil

import driver_cmake as cmake
import pytest
from sample import APP_CONFIG, APP_OUTPUT, C_DRIVERS, TARGETS, Site

from linkorder.build.flags import StageFlags, save_flags, saved_flags, stages_folder
from support import LINKORDER, layout, run, write

STEPS = ["step_1", "step_4", "step_6"]
BLOCKS = APP_CONFIG + "    blocks: true\n"


@pytest.fixture(params=C_DRIVERS)
def driver(request):
    return C_DRIVERS[request.param]


def split(site, name="app"):
    """The functions whose cold blocks have been moved out."""
    names = layout(site.output(name))
    return sorted(n.removesuffix(".cold") for n in names if n.endswith(".cold") and "main" not in n)


def edit_step_4(site):
    """Gives it another branch, and so other block numbers."""
    steps = site.source / "steps.c"
    old = "  if (x == -13)"
    steps.write_text(steps.read_text().replace(old, f'  if (x == -99) puts("new");\n{old}'))


def test_blocks_are_laid_out_kept_and_aged_safely(tmp_path, driver):
    site = Site.under(tmp_path, driver, "clang")
    site.env |= {"CFLAGS": "-O2 -g -Werror", "CCACHE_DIR": str(tmp_path / "cache")}
    if driver is cmake:
        site.env["CMAKE_C_COMPILER_LAUNCHER"] = "ccache"
    else:
        site.env["CC"] = "ccache clang-19"
    site.create(BLOCKS, opted_in=False)
    if driver.__name__ == "driver_scons":  # It keeps our files in the project's folder.
        site.create(BLOCKS, opted_in=True)
        site.build = site.source / "out"
    build = [LINKORDER, "build", "-j1", *(["-B", site.build] if site.build.name != "out" else [])]

    def linkorder_build():
        return site.run(*build, "--", *driver.arguments(site))

    assert "built with blocks" in linkorder_build().stderr
    site.assert_app_works()
    assert split(site) == STEPS
    assert site.app_runs() == 2  # Counted, then recorded.

    edit_step_4(site)
    driver.build(site)
    site.assert_app_works()
    assert split(site) == ["step_1", "step_6"]
    assert site.rebuilt(linkorder_build) == set()
    assert site.app_runs() == 2

    write(site.source, {"linkorder.yaml": APP_CONFIG})
    driver.build(site)
    assert split(site) == []


def test_all_three_combine_and_blocks_then_only_relinks(tmp_path, driver):
    site = Site.under(tmp_path, driver, "clang")
    if driver is not cmake:  # CMake's build shows GNU ld, with Clang's plugin.
        site.env["LDFLAGS"] = "-fuse-ld=lld"
    site.create(APP_CONFIG + "    pgo: true\n    lto: true\n", opted_in=False)
    site.linkorder_build()
    assert site.app_runs() == 2
    objects = {p: p.stat().st_mtime_ns for p in site.build.rglob("*.o") if "steps" in p.name}
    assert objects and all(path.read_bytes().startswith(b"BC") for path in objects)

    write(site.source, {"linkorder.yaml": BLOCKS + "    pgo: true\n    lto: true\n"})
    messages = site.linkorder_build().stderr
    assert "built with pgo, lto, blocks" in messages and "pgo: " not in messages
    assert objects == {path: path.stat().st_mtime_ns for path in objects}
    assert "bb_addr_map" in run("readelf", "-SW", site.output("app")).stdout
    assert split(site) == STEPS
    site.assert_app_works()
    assert not site.is_instrumented("app")

    edit_step_4(site)
    site.linkorder_build()
    assert split(site) == ["step_1", "step_6"]
    assert site.app_runs() == 4


def test_gcc_takes_pgo_with_lto_and_says_first_that_it_has_no_blocks(tmp_path):
    site = Site.under(tmp_path, C_DRIVERS["scons"])  # It archives with plain `ar`.
    config = BLOCKS + "    pgo: true\n    lto: true\n"
    site.create(config, opted_in=False)
    assert "needs Clang 19" in site.linkorder_build(status=1).stderr
    assert not list(site.build.rglob("steps*.o"))

    write(site.source, {"linkorder.yaml": config.replace("on_error: fail", "on_error: warn")})
    messages = site.linkorder_build().stderr
    assert messages.index("building without blocks") < messages.index("pgo: building")
    assert "built with pgo, lto\n" in messages and "1 of 1 target ordered" in messages
    assert all(b".gnu.lto_" in path.read_bytes() for path in site.build.rglob("steps*.o"))
    assert run(site.output("app")).stdout == APP_OUTPUT
    assert any(name.startswith("step_6") for name in split(site))


def test_a_shared_library_is_laid_out_and_other_targets_are_left_alone(tmp_path):
    site = Site.under(tmp_path, cmake, "clang")
    site.env |= {"CMAKE_GENERATOR": "Unix Makefiles", "LDFLAGS": "-s"}
    config = 'targets:\n  shapes: {train: "{target:host} {target:plugin}", blocks: true}\n'
    site.create(config, TARGETS, opted_in=False)
    assert "1 of 1 target ordered" in site.linkorder_build().stderr
    (symbols,) = site.build.glob(".linkorder/libshapes*/symbols")
    assert [n for n in sorted(layout(symbols)) if ".cold" in n] == [
        f"shape_{n}.cold" for n in (0, 3, 5)
    ]
    assert "bb_addr_map" not in run("readelf", "-SW", site.output("app")).stdout


def test_a_projects_own_lto_is_laid_out_at_the_link(tmp_path):
    site = Site.under(tmp_path, cmake, "clang").create(BLOCKS, opted_in=False)
    site.env["LDFLAGS"] = "-fuse-ld=lld"
    site.linkorder_build(arguments=["-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON"])
    assert split(site) == STEPS


def test_a_linker_that_cannot_do_lto_is_named_by_build_and_doctor(tmp_path):
    site = Site.under(tmp_path, cmake)
    site.env["LDFLAGS"] = "-fuse-ld=lld"
    site.create(APP_CONFIG.replace("on_error: fail", "lto: true"), opted_in=False)
    assert "lto failed: " in site.linkorder_build().stderr
    site.assert_app_works()
    shown = site.run(LINKORDER, "doctor", "-B", site.build, status=1).stdout
    assert "problem LTO: gcc can't do LTO with this linker" in shown
    assert "problem lto: it failed in the last build" in shown
    assert "note    blocks: laying out blocks needs Clang" in shown


def test_a_build_that_lto_breaks_goes_on_without_it(tmp_path):
    site = Site.under(tmp_path, cmake)
    site.create(APP_CONFIG.replace("on_error: fail", "lto: true"), opted_in=False)
    with open(site.source / "steps.c", "a") as file:  # LTO can't see this use, and drops `hidden`.
        file.write('int hidden(void) { return 1; }\nasm(".data\\n.quad hidden\\n.text");\n')
    assert "warning: building without lto" in site.linkorder_build().stderr
    site.assert_app_works()
    assert site.rebuilt(lambda: cmake.build(site)) == set()


def test_a_file_of_branch_counts_stands_in_for_training(tmp_path):
    site = Site.under(tmp_path, cmake, "clang")
    site.create("targets:\n  app: {profile: app.fdata, blocks: true}\n", opted_in=False)
    for step in ("step_2", "step_5"):
        write(site.source, {"app.fdata": f"1 main 10 1 {step} 0 0 1000\n"})
        site.linkorder_build()
        assert split(site) == [step]
    assert site.app_runs() == 0


def test_a_copy_of_a_build_folder_does_not_use_the_originals_results(tmp_path):
    result = stages_folder(tmp_path / "first") / "profile"
    write(result.parent, {result.name: "counts"})
    flags = {"pgo": StageFlags(result=str(result)), "lto": StageFlags(["-flto"])}
    save_flags(tmp_path / "first", flags)
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    assert saved_flags(tmp_path / "first") == flags
    assert list(saved_flags(tmp_path / "second")) == ["lto"]


def test_without_training_only_lto_runs(tmp_path):
    site = Site.under(tmp_path, cmake).create(BLOCKS + "    lto: true\n", opted_in=False)
    messages = site.linkorder_build(env={"LINKORDER_TRAIN": "never"}).stderr
    assert "blocks: left out, because" in messages and "built with lto\n" in messages
    assert site.app_runs() == 0
