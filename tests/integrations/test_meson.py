"""What is particular to Meson."""

import os
import shlex
import zlib

import driver_meson as meson
import pytest
from sample import APP_CONFIG, APP_ORDER, SOURCES, USER_CONFIG, Site, linked_targets

from linkorder.build import adapter
from linkorder.build.suite import Converter
from support import assert_placed, copy_example, layout, linkorder, run, write

APP = "executable('app', 'app.c', 'steps.c')\n"
CROSS_FILE = """\
[binaries]
c = {compiler}
strip = 'strip'
[host_machine]
system = '{system}'
cpu_family = '{processor}'
cpu = '{processor}'
endian = 'little'
"""


@pytest.fixture
def site(tmp_path):
    return Site.under(tmp_path, meson)


def create(site, targets=APP, config=USER_CONFIG, opt_in=meson.OPT_IN, folder="."):
    """A project in C alone, which configures twice as fast."""
    files = {
        "meson.build": f"project('{folder.rpartition('/')[2]}x', 'c')\n{opt_in}{targets}",
        "linkorder.yaml": config,
    }
    write(site.source / folder, SOURCES | files)


def cross_file(site, compiler, system="linux", processor="x86_64"):
    text = CROSS_FILE.format(compiler=compiler, system=system, processor=processor)
    write(site.source, {"cross.ini": text})
    return f"--cross-file={site.source / 'cross.ini'}"


def commands(site):
    """By output."""
    lines = run("ninja", "-C", site.build, "-t", "commands").stdout.splitlines()
    commands = [words for words in map(shlex.split, lines) if "-o" in words]
    return {words[words.index("-o") + 1]: words for words in commands}


def test_example_is_ordered_and_passes_its_test(tmp_path):
    source, build = copy_example("meson", tmp_path / "example"), tmp_path / "build"
    run("meson", "setup", build, source)
    assert "digest: startup" in run("ninja", "-C", build).stdout
    run("ninja", "-C", build, "linkorder-train")
    assert "checksums: affinity" in run("meson", "test", "-C", build).stdout

    assert layout(build / "digest", ["main", "usage", "print_digest"])[:2] == [
        "main",
        "print_digest",
    ]
    names = ["crc32_update", "adler32_update", "fnv1a_update", "bsd_update"]
    assert set(layout(build / "libchecksums.so", names)[:2]) == {"crc32_update", "fnv1a_update"}
    expected = zlib.adler32((source / "meson.build").read_bytes())
    assert f"{expected:08x}" in run(build / "digest", "adler32", source / "meson.build").stdout


def test_only_what_is_linked_into_a_target_with_an_entry_changes(site):
    targets = """
deep = static_library('deep', 'steps.c', c_pch: 'pch/all.h')
middle = static_library('middle', 'empty.c', 'code.s', link_with: deep)
objects = static_library('objects', 'empty.c').extract_all_objects(recursive: true)
shared = shared_library('shared', 'empty.c', link_with: static_library('behind', 'empty.c'))
executable('app', 'app.c', objects: objects, link_with: [middle, shared])
executable('other', 'app.c', 'steps.c')
"""
    site.env["CC"] = "clang-19"
    write(site.source, {"empty.c": "", "code.s": "", "pch/all.h": "#include <stdio.h>\n"})
    create(site, targets, opt_in="")
    meson.configure(site)
    before = commands(site)
    create(site, targets)
    meson.build(site)
    site.assert_app_works()

    after = commands(site)
    launcher, *link = after.pop("app")
    assert (".linkorder" in launcher, link) == (True, before.pop("app"))
    changed = {output for output in before if after[output] != before[output]}
    assert changed == {
        "app.p/app.c.o",
        "libdeep.a.p/all.h.pch",
        "libdeep.a.p/steps.c.o",
        "libmiddle.a.p/empty.c.o",
        "libobjects.a.p/empty.c.o",
    }
    for output in changed:
        after[output].remove("-ffunction-sections")
    assert after == before


def test_subprojects_follow_the_first_yaml_that_names_them(site):
    config = USER_CONFIG.replace("  app:", "  inner:") + "  steps:\n"
    create(site, f"subproject('one')\nsubproject('two')\n{APP}", config)
    write(site.source, {"app.order": "step_7\nstep_0\n"})
    inner = "steps = static_library('steps', 'steps.c')\n"
    inner += "executable('inner', 'app.c', link_with: steps)\n"
    create(site, inner, USER_CONFIG.replace("  app:", "  inner:"), folder="subprojects/one")
    create(site, folder="subprojects/two")
    assert "'steps' isn't linked on its own" in meson.configure(site).stderr
    meson.build(site)
    site.assert_app_works(["step_7", "step_0"], site.build / "subprojects/one/inner")
    site.assert_app_works(app=site.build / "subprojects/two/app")
    site.assert_app_is_plain()


def test_unmodified_build_stays_enabled_through_regeneration_and_mistakes(site):
    site.env["MESON_RSP_THRESHOLD"] = "0"  # Every command then uses a response file.
    create(site, opt_in="")
    site.linkorder_build()
    create(site, APP.replace("'steps.c'", "'steps.c', c_args: '-DEDITED'"), opt_in="")
    assert "app" in site.rebuilt(lambda: meson.build(site))
    site.assert_app_works()

    write(site.source, {"linkorder.yaml": "targets: 1\n"})
    for _ in range(2):
        assert "linkorder.yaml:1" in meson.build(site, status=1).stderr
    write(site.source, {"linkorder.yaml": USER_CONFIG, "app.order": "step_7\nstep_0"})
    meson.build(site)
    site.assert_app_works(["step_7", "step_0"])
    assert "no work to do" in meson.build(site).stdout.splitlines()[1]


def test_chosen_config_overrides_the_projects(site):
    create(site, config="wrong")
    write(site.source, {"sub/other.yaml": USER_CONFIG.replace("app.order", "../app.order")})
    site.linkorder_build("--config", site.source / "sub/other.yaml")
    site.assert_app_works()


def test_awkward_names_stay_text_and_a_file_may_come_and_go(site):
    name, order = "a $b `c` 'd':e", site.source / "new $x|y/#z `1`; 'q'.order"
    config = f'targets:\n  "{name}":\n    algorithm: user\n    order: "{order}"\n'
    opt_in = meson.OPT_IN.replace("root())", "root(), '--config', 'the $config.yaml')")
    create(site, APP.replace("'app'", f"'''{name}'''"), "wrong", opt_in)
    write(site.source, {"the $config.yaml": config})
    meson.configure(site)
    assert "is missing" in meson.build(site).stdout

    write(order.parent, {order.name: "\n".join(APP_ORDER)})
    os.utime(order, (1e9, 1e9))
    meson.build(site)
    site.assert_app_works(app=site.build / name)
    order.unlink()
    assert "is missing" in meson.build(site).stdout
    assert site.rebuilt(lambda: meson.build(site)) == set()


def test_cross_build_never_runs_the_target(site):
    # The compiler is native, so a run would succeed, and be counted.
    create(site, config=APP_CONFIG.replace("fail", "warn"))
    meson.configure(site, cross_file(site, "'gcc'"))
    assert "a cross build can't train" in meson.build(site).stdout
    result = meson.build(site, "linkorder-train", status=1)
    assert "another machine" in result.stdout + result.stderr
    assert site.app_runs() == 0
    site.assert_app_is_plain()


def test_aarch64_cross_build_is_ordered(site):
    create(site, opt_in="")
    option = cross_file(site, "'aarch64-linux-gnu-gcc'", processor="aarch64")
    site.linkorder_build(arguments=[option])
    site.assert_app_works_on_aarch64()


def test_platform_without_elf_builds_unordered_with_one_message(site):
    targets = "executable('app', 'tiny.c')\nexecutable('other', 'tiny.c')\n"
    create(site, targets, USER_CONFIG.replace("  app:", '  "*":'))
    compiler = ["clang-19", "--target=wasm32", "-nostdlib"]
    options = ["-Dc_link_args=-Wl,--no-entry", "-Db_asneeded=false", "-Db_lundef=false"]
    result = site.linkorder_build(
        arguments=[cross_file(site, compiler, "wasi", "wasm32"), *options]
    )
    site.assert_app_is_webassembly(result)
    meson.build(site, "linkorder-train")


def test_inventory_lists_targets_and_tests_before_there_is_a_yaml(site, tmp_path):
    targets = """
library = shared_library('app', 'steps.c')
static_library('steps', 'steps.c')
import('python').find_installation().extension_module('_steps', 'steps.c')
app = executable('app', 'app.c', link_with: library)
test('one', app, args: ['a b', 'app.order', files('app.order'), meson.current_build_dir() / 'out'])
test('two', app, args: library, workdir: meson.current_source_dir())
"""
    create(site, targets)
    (site.source / "linkorder.yaml").unlink()
    write(site.source, {"CMakeLists.txt": ""})
    inventory = adapter.find_adapter(site.source).inventory(site.source, tmp_path)
    assert linked_targets(inventory) == [
        ("_steps", "module"),
        ("app", "executable"),
        ("libapp", "shared"),
    ]
    converter = Converter(inventory, {site.source: "{source}"})
    one, two = map(converter.convert, inventory.tests)
    assert one.words == ("{target:app}", "a b", "app.order", "{source}/app.order", "{build}/out")
    assert (one.folder, one.runs) == ("{build}", {"app", "libapp"})
    assert (two.words, two.folder) == (("{target:app}", "{target:libapp}"), "{source}")


@pytest.mark.parametrize("options", ["['buildtype=minsize']", "{'optimization': 's'}"])
def test_the_projects_own_build_type_is_kept(site, options):
    site.configuration = "unchosen"
    create(site, opt_in="")
    write(site.source, {"meson.build": f"project('x', 'c', default_options: {options})\n{APP}"})
    site.linkorder_build()
    assert "-Os" in commands(site)["app.p/app.c.o"]


def test_native_file_keeps_the_users_compiler_and_flags_and_never_goes_stale(site):
    create(site, config=USER_CONFIG + "  ap:\n", opt_in="")
    native_file = linkorder("meson-native-file", cwd=site.source).stdout.rstrip("\n")
    site.env |= {"CC": "clang-19", "LDFLAGS": "-Wl,--defsym=users_symbol=0"}
    meson.configure(site, f"--native-file={native_file}")
    assert "'ap' matches no target" in meson.build(site).stdout
    site.assert_app_works()
    assert "users_symbol" in run("nm", site.output("app")).stdout
    assert "clang" in run("readelf", "-p", ".comment", site.output("app")).stdout

    write(site.source, {"app.order": "step_7\nstep_0"})
    assert "Compiling" not in meson.build(site).stdout
    assert_placed(site.output("app"), ["step_7", "step_0"])


def test_native_file_leaves_an_opted_in_project_to_its_own_yaml(site):
    create(site)
    write(site.source, {"other/linkorder.yaml": USER_CONFIG})
    native_file = linkorder("meson-native-file", cwd=site.source / "other").stdout.rstrip("\n")
    meson.configure(site, f"--native-file={native_file}")
    assert meson.build(site).stdout.count("linkorder:") == 1
    site.assert_app_works()
