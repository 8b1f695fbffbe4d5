"""What is particular to CMake."""

import json
import os
import random
import sys
import zipfile

import driver_cmake as cmake
import pytest
from sample import (
    APP_CONFIG,
    APP_ORDER,
    FULL_CONFIG,
    SOURCES,
    TARGETS,
    USER_CONFIG,
    Site,
    has_function_sections,
    linked_targets,
)

from linkorder import __version__
from linkorder.build import adapter
from linkorder_cmake import ADAPTER
from linkorder_cmake.syntax import call
from support import (
    ROOT,
    addresses,
    assert_placed,
    copy_example,
    layout,
    linkorder,
    run,
    symbols,
    write,
    write_script,
)

C_HEADER = "cmake_minimum_required(VERSION 3.24)\nproject(sample C)\n"


@pytest.fixture
def site(tmp_path):
    return Site.under(tmp_path, cmake)


def create(site, lists="add_executable(app app.c steps.c)", config=APP_CONFIG, opt_in=cmake.OPT_IN):
    """A C project, which configures in half the time."""
    files = {"CMakeLists.txt": f"{C_HEADER}{opt_in}{lists}\n", "linkorder.yaml": config}
    write(site.source, SOURCES | files)


def test_example_is_ordered_by_the_ordinary_build_with_makefiles(tmp_path):
    source, build = copy_example("cmake", tmp_path / "example"), tmp_path / "build"
    run("cmake", "-S", source, "-B", build, "-G", "Unix Makefiles")
    output = run("cmake", "--build", build).stderr
    assert "query: affinity" in output
    assert "explain: startup" in output
    for program in ("query", "explain"):
        assert "per_visit" in run(build / program, source / "data/sales.query").stdout
        # Two kernels that the script uses, and that the compiler puts far apart.
        found = symbols(build / program)
        first, second = (
            next(symbol.address for symbol in found if symbol.name.startswith(name))
            for name in ("_Z4lessIahl", "_Z6divideIdfd")
        )
        assert abs(first - second) < 3 * 4096

    assert "Linking" not in run("cmake", "--build", build).stdout
    for name, links in [("linkorder.yaml", 2), ("profiles/query.profile", 1)]:
        (source / name).touch()
        assert run("cmake", "--build", build).stdout.count("Linking") == links


def test_clang_pgo_project_is_ordered_from_its_profile_sections(site):
    site.env |= {"CC": "clang-19"}
    create(site, config="targets:\n  app:\n    algorithm: cdsort\n    on_error: fail\n")
    site.run("clang-19", "-O2", "-fprofile-generate", "app.c", "steps.c", "-o", "instrumented")
    site.run("./instrumented", env={"LLVM_PROFILE_FILE": "app.profraw"})
    site.run("llvm-profdata-19", "merge", "-o", "app.profdata", "app.profraw")
    cmake.configure(site, f"-DCMAKE_C_FLAGS=-O2 '-fprofile-use={site.source}/app.profdata'")
    assert "app: cdsort, 4 functions placed" in cmake.build(site).stdout
    found = layout(site.output("app"))
    places = [found.index(name) for name in ("main", *APP_ORDER)]
    assert max(places) - min(places) == 3
    assert not (site.source / "profiles").exists()
    assert "no work to do" in cmake.build(site).stdout

    # The build notices a profile file that comes later, however old it is, and that goes.
    write(site.source, {"profiles/app.profile": "step_7 step_0 10\n"})
    os.utime(site.source / "profiles/app.profile", (1e9, 1e9))
    cmake.build(site)
    assert_placed(site.output("app"), ["step_7", "step_0"])
    (site.source / "profiles/app.profile").unlink()
    cmake.build(site)
    assert layout(site.output("app")) == found


def test_a_multi_config_build_orders_and_trains_each_configuration_by_itself(site):
    site.env["CMAKE_GENERATOR"] = "Ninja Multi-Config"
    create(site, config=APP_CONFIG + '    profile: "{config}.profile"\n')
    site.linkorder_build()
    for configuration in ("Debug", "RelWithDebInfo"):
        site.run("cmake", "--build", site.build, "--config", configuration)
    for configuration in ("Release", "RelWithDebInfo"):
        site.assert_app_works(app=site.build / configuration / "app")
    assert layout(site.build / "Debug/app", APP_ORDER) == sorted(APP_ORDER)
    commands = site.run("ninja", "-C", site.build, "-t", "commands", "app:Debug").stdout
    assert "-ffunction-sections" not in commands and "LINKORDER" not in commands
    assert {path.stem for path in site.source.glob("*.profile")} == {"Release", "RelWithDebInfo"}
    assert site.rebuilt(site.linkorder_build) == set()

    train = ["cmake", "--build", site.build, "--config", "Release", "--target", "linkorder-train"]
    assert "Release.profile" in site.run(*train).stderr
    result = site.linkorder_build("--retrain", "--configuration", "relwithdebinfo")
    assert "RelWithDebInfo.profile" in result.stderr and "Release.profile" not in result.stderr
    assert "only Release, " in site.linkorder_build("--configuration=Fast", status=2).stderr


def test_a_presets_folder_and_the_projects_own_build_type_are_kept(site):
    default = (
        'if(NOT CMAKE_BUILD_TYPE)\nset(CMAKE_BUILD_TYPE MinSizeRel CACHE STRING "" FORCE)\nendif()'
    )
    create(site, f"{default}\nadd_executable(app app.c steps.c)", USER_CONFIG, opt_in="")
    base = {"name": "base", "hidden": True, "binaryDir": "${sourceDir}/out/${presetName}"}
    presets = [base, {"name": "small", "inherits": "base", "generator": "Ninja"}]
    write(
        site.source, {"CMakePresets.json": json.dumps({"version": 3, "configurePresets": presets})}
    )
    assert "report -B out/small" in site.run("linkorder", "build", "--", "--preset", "small").stderr
    site.assert_app_works(app=site.source / "out/small/app")
    assert "-Os" in site.run("ninja", "-C", "out/small", "-t", "commands").stdout
    (site.source / "build").mkdir()  # It must be new, and must not hide the real one.
    assert "app: user" in site.run("linkorder", "report").stdout


@pytest.mark.parametrize(
    "check",
    [
        "if(NOT CMAKE_BUILD_TYPE)\nmessage(FATAL_ERROR)\nendif()",
        "if(NEVER)\nset(CMAKE_BUILD_TYPE Debug)\nendif()",
    ],
    ids=["refuses none", "might choose"],
)
def test_a_new_folder_is_configured_as_a_release_one_from_the_start(site, check):
    site.configuration = "unchosen"
    cached = 'set(FIRST "${CMAKE_BUILD_TYPE}" CACHE STRING "")'
    create(site, f"{check}\n{cached}\nadd_executable(app app.c steps.c)", USER_CONFIG, opt_in="")
    site.linkorder_build()
    assert "FIRST:STRING=Release" in (site.build / "CMakeCache.txt").read_text()


def test_find_package_checks_the_version(tmp_path):
    requests = {"": 1, "0.2": 1, "99": 0, "0.1 EXACT": 0, f"{__version__} EXACT": 1}
    requests |= {"0.1...99": 1, f"0.1...<{__version__}": 0}
    lines = ["cmake_minimum_required(VERSION 3.24)", "project(p NONE)"]
    for request in requests:
        lines.append(f"find_package(LinkOrder {request} CONFIG QUIET)")
        lines.append('message("${LinkOrder_FOUND} ${LinkOrder_VERSION}")')
    write(tmp_path, {"CMakeLists.txt": "\n".join(lines)})
    folder = ROOT / "integrations/linkorder_cmake/cmake"
    shown = run("cmake", "-B", "build", f"-DLinkOrder_DIR={folder}", cwd=tmp_path).stderr
    assert shown.splitlines() == [f"{found} {__version__}" for found in requests.values()]


def test_makefiles_train_libraries_and_rebuild_for_a_deleted_profile(site):
    site.env["CMAKE_GENERATOR"] = "Unix Makefiles"
    site.create(FULL_CONFIG, TARGETS, opted_in=True)
    site.linkorder_build()
    site.assert_everything_works()
    assert site.rebuilt(site.linkorder_build) == set()
    (site.source / "profiles/app.profile").unlink()
    assert site.rebuilt(lambda: cmake.build(site)) == {"app"}
    site.assert_app_works()


def test_function_sections_reach_what_is_linked_in_and_nothing_else(site):
    inside = ["aliased", "objects", "private", "public", "whole", "interfaced"]
    outside = ["shared", "hidden", "unrelated"]
    write(
        site.source, {f"{name}.c": f"int in_{name}() {{ return 1; }}" for name in inside + outside}
    )
    write(site.source, {"sub/CMakeLists.txt": "add_library(aliased ../aliased.c)"})
    lists = """
        add_subdirectory(sub)
        add_library(my::alias ALIAS aliased)
        foreach(name private public whole interfaced hidden unrelated)
          add_library(${name} STATIC ${name}.c)
        endforeach()
        add_library(objects OBJECT objects.c)
        add_library(shared SHARED shared.c)
        add_library(interface INTERFACE)
        target_link_libraries(aliased PRIVATE private)
        target_link_libraries(private PRIVATE aliased)
        target_link_libraries(interface INTERFACE $<BUILD_INTERFACE:interfaced>)
        target_link_libraries(shared PUBLIC public PRIVATE hidden)
        function(late)
          add_executable(app app.c steps.c $<TARGET_OBJECTS:objects>)
          target_link_libraries(app my::alias shared interface $<LINK_LIBRARY:WHOLE_ARCHIVE,whole>)
        endfunction()
        cmake_language(DEFER CALL late)
    """
    create(site, lists, USER_CONFIG + "  unrelated:\n")
    assert "'unrelated' isn't linked on its own" in cmake.configure(site).stderr
    cmake.build(site)
    site.assert_app_works()
    assert [name for name in inside + outside if has_function_sections(site, f"{name}.c")] == inside
    commands = site.run("ninja", "-C", site.build, "-t", "commands").stdout.splitlines()
    assert [".linkorder" in line for line in commands].count(True) == 1


def test_users_launcher_includes_and_build_type_are_kept(site):
    create(site, config=USER_CONFIG, opt_in="")
    write(site.source, {"own.cmake": "add_compile_definitions(step_7=from_include)"})
    write_script(site.source / "launcher", 'exec "$@" -Wl,--defsym=from_launcher=0')
    arguments = [
        f"-DCMAKE_C_LINKER_LAUNCHER=env;X=1;{site.source}/launcher",
        f"-DCMAKE_PROJECT_TOP_LEVEL_INCLUDES={site.source}/own.cmake",
    ]
    site.configuration = "MinSizeRel"
    site.linkorder_build(arguments=arguments)
    assert site.rebuilt(site.linkorder_build) == set()
    site.assert_app_works()
    assert {"from_launcher", "from_include"} <= addresses(site.output("app")).keys()
    assert "-Os" in site.run("ninja", "-C", site.build, "-t", "commands").stdout


def test_project_that_sets_the_top_level_includes_itself_is_ordered(site):
    create(site, config=USER_CONFIG, opt_in="")
    lists = site.source / "CMakeLists.txt"
    own = "set(CMAKE_PROJECT_TOP_LEVEL_INCLUDES ${CMAKE_SOURCE_DIR}/own.cmake)\nproject("
    write(site.source, {"own.cmake": "", lists.name: lists.read_text().replace("project(", own)})
    site.linkorder_build()
    site.assert_app_works()


def test_subproject_orders_only_its_own_targets(site):
    create(site, "add_executable(outer app.c steps.c)\nadd_subdirectory(sub)", opt_in="")
    inner = f"project(inner C)\n{cmake.OPT_IN}add_executable(app ../app.c ../steps.c)"
    config = USER_CONFIG.replace("app:", '"*":').replace("app.order", "../app.order")
    write(site.source, {"sub/CMakeLists.txt": inner, "sub/linkorder.yaml": config})
    cmake.configure(site)
    cmake.build(site)
    site.assert_app_works(app=site.build / "sub/app")
    assert layout(site.build / "outer", APP_ORDER) == sorted(APP_ORDER)


def test_file_names_stay_text(site):
    site.build = site.build.with_name("a,b (c) & d's @e@")
    name = """a;b "c" ${d} $<e> @f@ ]] \\ `touch x` $(touch x) #'"""
    quoted = name.replace("'", "''")
    create(site, opt_in="")
    config = f"targets:\n  app:\n    algorithm: user\n    order: '{quoted}.order'\n"
    write(site.source, {f"{name}.yaml": config})
    site.linkorder_build("--config", f"{name}.yaml", status=1)
    site.assert_app_is_plain()
    for order in (APP_ORDER, APP_ORDER[::-1]):
        write(site.source, {f"{name}.order": "\n".join(order)})
        cmake.build(site)
        site.assert_app_works(order)
    assert not list(site.source.parent.rglob("x"))


def test_any_text_survives_quoting(tmp_path):
    generator = random.Random(1)
    pieces = [
        *"\\\"$@{}()[]<>;#' \t\n\ré=",
        "${CMAKE_VERSION}",
        "@CMAKE_VERSION@",
        "]]",
        "$ENV{HOME}",
    ]
    texts = ["".join(generator.choices(pieces, k=8)) for _ in range(200)]
    script = "".join(call("file", "WRITE", tmp_path / str(n), text) for n, text in enumerate(texts))
    (tmp_path / "script.cmake").write_bytes(script.encode())
    run("cmake", "-P", tmp_path / "script.cmake")
    assert [(tmp_path / str(n)).read_bytes().decode() for n in range(len(texts))] == texts


def test_cmakedir_and_a_config_elsewhere_work_without_path(site):
    opt_in = cmake.OPT_IN.replace("enable()", 'enable(CONFIG "sub/other name.yaml")')
    create(site, config="wrong", opt_in=opt_in)
    write(site.source, {"sub/other name.yaml": USER_CONFIG.replace("app.order", "../app.order")})
    folder = linkorder("--cmakedir").stdout.rstrip("\n")
    site.env["PATH"] = "/usr/bin:/bin"
    cmake.configure(site, f"-DLinkOrder_DIR={folder}")
    cmake.build(site)
    site.assert_app_works()


def test_scikit_build_core_makes_a_wheel_with_an_ordered_module(site, tmp_path):
    lists = "add_library(app MODULE steps.c)\ninstall(TARGETS app DESTINATION .)"
    create(site, lists, USER_CONFIG)
    project = '[project]\nname = "sample"\nversion = "1"\n'
    backend = '[build-system]\nrequires = []\nbuild-backend = "scikit_build_core.build"\n'
    write(
        site.source,
        {"pyproject.toml": backend + project + "[tool.scikit-build]\ninstall.strip = false\n"},
    )
    site.run(sys.executable, "-m", "build", "--wheel", "-n", env={"PATH": "/usr/bin:/bin"})
    (wheel,) = site.source.glob("dist/*.whl")
    assert_placed(zipfile.ZipFile(wheel).extract("libapp.so", tmp_path), APP_ORDER)


def test_cross_build_never_runs_the_target(site):
    # The compiler is native, so a run would succeed, and be counted.
    create(site, config=APP_CONFIG.replace("on_error: fail", "pgo: true"))
    result = site.linkorder_build("--retrain", arguments=["-DCMAKE_SYSTEM_NAME=Linux"], status=1)
    assert "without pgo: a cross build can't run its targets" in result.stderr
    assert "0 of 1 target ordered" in result.stderr
    assert "another machine" in cmake.build(site, "linkorder-train", status=1).stderr
    assert site.app_runs() == 0
    site.assert_app_is_plain()


def test_aarch64_cross_build_is_ordered(site):
    site.env["CC"] = "aarch64-linux-gnu-gcc"
    create(site, config=USER_CONFIG)
    site.linkorder_build(arguments=["-DCMAKE_SYSTEM_NAME=Linux"])
    site.assert_app_works_on_aarch64()


def test_platform_without_elf_builds_unordered_with_one_message(site):
    site.env |= {"CC": "clang-19 --target=wasm32", "LDFLAGS": "-nostdlib -Wl,--no-entry"}
    create(site, "add_executable(app tiny.c)\nadd_executable(other tiny.c)")
    result = site.linkorder_build(arguments=["-DCMAKE_SYSTEM_NAME=Generic"])
    site.assert_app_is_webassembly(result)
    cmake.build(site, "linkorder-train")


def test_inventory_lists_targets_and_tests_before_there_is_a_yaml(site, tmp_path):
    lists = """
        add_library(steps STATIC steps.c)
        add_library(shapes SHARED shapes.c)
        add_executable(app app.c)
        enable_testing()
        add_test(NAME one COMMAND app "a b" ${CMAKE_BINARY_DIR}/out)
        add_test(NAME off COMMAND app)
        set_tests_properties(off PROPERTIES DISABLED TRUE)
        set_tests_properties(one PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "A=1;B=x"
          ENVIRONMENT_MODIFICATION "B=path_list_prepend:y;A=unset:")
        add_test(NAME two COMMAND app $<TARGET_FILE:shapes> WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
    """
    create(site, lists)
    (site.source / "linkorder.yaml").unlink()
    (tmp_path / "scratch").mkdir()
    found = ADAPTER.inventory(site.source, tmp_path / "scratch")
    assert linked_targets(found) == [
        ("app", "executable"),
        ("shapes", "shared"),
    ]
    app, shapes = str(found.outputs["app"]), str(found.outputs["shapes"])
    assert found.tests == [
        adapter.Test((app, "a b", f"{found.build}/out"), found.build, {"B": "y:x"}, True),
        adapter.Test((app, shapes), site.source),
    ]
