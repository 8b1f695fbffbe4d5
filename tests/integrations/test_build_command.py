"""`linkorder build`'s own stages and messages, shown on CMake projects."""

import re

import driver_cmake as cmake
import pytest
from sample import APP_CONFIG, COMPILERS, TARGETS, Site

from support import layout, linkorder, write

PGO_CONFIG = APP_CONFIG + "    pgo: true\n"
FAILING_CONFIG = 'targets:\n  app:\n    train: sh -c "echo broken; exit 3"\n'


@pytest.fixture
def site(tmp_path):
    return Site.under(tmp_path, cmake)


BROKEN = {"CMakeLists.txt": "wrong(", "linkorder.yaml": APP_CONFIG}


@pytest.mark.parametrize(
    ("files", "word", "status", "message"),
    [
        ({}, "nothing", 2, "is not a folder"),
        ({}, ".", 1, "CMakeLists.txt"),
        ({}, "--system=cmak", 2, "did you mean 'cmake'"),
        ({"CMakeLists.txt": ""}, ".", 1, "`linkorder init`"),
        (BROKEN, ".", 1, "Parse error"),
    ],
)
def test_wrong_use_names_its_cause(tmp_path, files, word, status, message):
    write(tmp_path, files)
    assert message in linkorder("build", word, cwd=tmp_path, status=status).stderr


def test_a_missing_build_tool_is_named(tmp_path):
    write(tmp_path, BROKEN)
    assert "cmake was not found" in linkorder("build", tmp_path, env={"PATH": ""}, status=1).stderr


def test_failed_training_follows_on_error(site):
    site.create(FAILING_CONFIG + "    pgo: true\n", opted_in=False)
    messages = site.linkorder_build(status=1).stderr
    assert "warning: building without pgo" in messages
    assert "broken" in messages
    assert "0 of 1 target ordered" in messages
    site.assert_app_is_plain()
    assert not site.is_instrumented("app")

    for extra in ("", "    pgo: true\n"):
        write(site.source, {"linkorder.yaml": f"{FAILING_CONFIG}    on_error: fail\n{extra}"})
        assert "broken" in site.linkorder_build(status=1).stderr
    write(site.source, {"linkorder.yaml": PGO_CONFIG})
    cmake.build(site)
    site.assert_app_works()
    assert not site.is_instrumented("app")


def test_a_release_build_warns_of_a_profile_from_a_debug_one(site):
    site.create(opted_in=False)
    result = site.linkorder_build("--configuration=debug")
    assert "ordering Debug as asked" in result.stderr
    result = site.linkorder_build("--configuration=Release")
    assert "app.profile was trained in the configuration Debug" in result.stderr


def test_building_one_target_keeps_the_others_pgo(site):
    site.create(PGO_CONFIG, TARGETS, opted_in=False)
    site.linkorder_build()
    site.linkorder_build("--target=host")
    assert site.rebuilt(site.linkorder_build) == set()
    assert site.app_runs() == 2


def test_retrain_replaces_a_profile_that_would_stop_the_build(site):
    site.create(opted_in=False)
    write(site.source, {"other.c": "void f() {} void g() {} void _start() { f(); g(); _exit(0); }"})
    site.run("gcc", "-w", "-nostartfiles", "other.c", "-o", "other")
    site.run("linkorder", "record", "--binary=other", "-oprofiles/app.profile", "--", "./other")
    assert "another program" in site.linkorder_build(status=1).stdout
    site.linkorder_build("--retrain")
    site.assert_app_works()


@pytest.mark.parametrize("compiler", COMPILERS)
def test_compile_cache_never_hides_a_new_pgo_profile(tmp_path, compiler):
    site = Site.under(tmp_path, cmake, compiler)
    site.env |= {"CCACHE_DIR": str(tmp_path / "cache"), "CMAKE_C_COMPILER_LAUNCHER": "ccache"}
    site.env |= dict.fromkeys(["CFLAGS", "CXXFLAGS"], "-O2 -Wall -Werror")
    site.env["CMAKE_GENERATOR"] = "Unix Makefiles" if compiler == "gcc" else "Ninja"
    site.create(PGO_CONFIG, opted_in=True)

    def call_only(step):
        loop = f"for (int i = 0; i < 1000; ++i) step_{step}(i);"
        write(site.source, {"app.cpp": f'extern "C" int step_{step}(int); int main() {{ {loop} }}'})

    def split():
        return [name for name in layout(site.output("app")) if re.fullmatch(r"step_.\.cold", name)]

    call_only(2)
    site.linkorder_build()
    assert split() == ["step_2.cold"]
    call_only(5)
    site.linkorder_build("--retrain")
    assert split() == ["step_5.cold"]

    # An edit only ages the profile, and the ordinary build goes on using it.
    steps = site.source / "steps.c"
    steps.write_text(steps.read_text().replace("x == -11", "x == -11 || x % 77 == -5"))
    cmake.build(site)
    assert split() == ["step_5.cold"]

    write(site.source, {"linkorder.yaml": APP_CONFIG})
    cmake.build(site)
    assert split() == []


def test_projects_own_pgo_is_kept(site):
    site.env["CFLAGS"] += " -fprofile-use=own -Wno-missing-profile"
    site.create(PGO_CONFIG, opted_in=False)
    assert "its own set-up (-fprofile-use=own)" in site.linkorder_build().stderr
    site.assert_app_works()
    assert site.app_runs() == 1


def test_pgo_says_when_training_leaves_no_counts(site):
    site.create(PGO_CONFIG, opted_in=False)
    write(site.source, {"app.cpp": "#include <unistd.h>\nint main() { _exit(0); }"})
    assert "training left no counts" in site.linkorder_build(status=1).stderr


def test_pgo_refuses_two_compilers(site):
    site.env["CXX"] = "clang++-19"
    site.create(PGO_CONFIG, opted_in=False)
    assert "set CC and CXX to one compiler" in site.linkorder_build(status=1).stderr
