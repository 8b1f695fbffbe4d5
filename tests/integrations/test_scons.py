"""What is particular to SCons."""

import re
import shlex
import shutil
import sys
from pathlib import Path

import driver_scons as scons
import pytest
import SCons
from sample import APP_CONFIG, APP_ORDER, SOURCES, USER_CONFIG, Site, linked_targets

from linkorder.build.adapter import find_adapter
from support import addresses, assert_placed, copy_example, layout, run, write, write_script

HEADER = """\
import os
env = Environment(tools=["gcc", "gnulink", "ar"], CCFLAGS=["-O2"])
env["ENV"]["RUN_LOG"] = os.environ.get("RUN_LOG", os.devnull)
"""
APP = "env.Program('app', ['app.c', 'steps.c'])\n"


@pytest.fixture
def site(tmp_path):
    site = Site.under(tmp_path, scons)
    site.build = site.source
    return site


def create(site, targets=APP, config=USER_CONFIG, opt_in=scons.OPT_IN):
    write(
        site.source, SOURCES | {"SConstruct": HEADER + opt_in + targets, "linkorder.yaml": config}
    )


def test_example_is_ordered_and_works(tmp_path):
    source = copy_example("scons", tmp_path / "example")
    assert "rpn: affinity" in run("scons", cwd=source).stderr
    run("scons", "linkorder-train", cwd=source)
    assert "statistics: exec-count" in run("scons", cwd=source).stderr

    rpn, module = source / "build/rpn", source / "build/libstatistics.so"
    words = [f"word_{name}" for name in ("add", "sine", "logarithm", "divide", "root", "power")]
    assert set(layout(rpn, words)[:3]) == {"word_add", "word_divide", "word_power"}
    words = [f"word_{name}" for name in ("mean", "skew", "deviation", "maximum")]
    assert set(layout(module, words)[:2]) == {"word_mean", "word_deviation"}
    assert run(rpn, source / "data/loan.rpn").stdout == "1193.54\n"
    assert run(rpn, source / "data/scores.rpn", module).stdout == "5.00\n2.00\n"


def test_clones_variants_and_tempfile_are_ordered_and_nothing_else_changes(site):
    targets = """
check = Configure(env)
assert check.CheckLib("m")
check.Finish()
VariantDir("out", ".", duplicate=True)
Environment(tools=["gcc", "ar"]).StaticLibrary("out/steps.c")
clone = env.Clone(LIBS=["steps"], LIBPATH=["out"], MAXLINELENGTH=10)
clone["LINKCOM"] = "${TEMPFILE('$LINK -o $TARGET $SOURCES $_LIBDIRFLAGS $_LIBFLAGS')}"
clone.Replace(CCFLAGS=["-DSPACED=a b"])
clone.Program("app", "out/app.c")
env.SharedLibrary("app", "steps.c", SHLIBVERSION="1.2.3", LINK="MARK=kept ./wrap gcc")
env.Program("other", ["app.c", "steps.c"])
"""
    create(site, targets, USER_CONFIG + USER_CONFIG.replace("targets:\n  app", "  libapp"))
    write_script(site.source / "wrap", 'echo "$MARK" >>wrap.log; exec "$@"')
    result = site.run("scons")
    site.assert_app_works()
    assert_placed(site.source / "libapp.so", APP_ORDER)
    assert "warning" not in result.stderr
    assert set((site.source / "wrap.log").read_text().split()) == {"kept"}
    lines = result.stdout.splitlines()
    assert any("/link" in line and "gcc @" in line for line in lines)
    assert any('"-DSPACED=a b"' in line and "-ffunction-sections" in line for line in lines)
    assert {"gcc -o steps.o -c -O2 steps.c", "gcc -o other app.o steps.o -lm"} <= set(lines)
    assert site.rebuilt(lambda: site.run("scons")) == set()


@pytest.mark.parametrize("options", [["-j2"], ["--implicit-cache"]])
def test_opting_in_last_covers_earlier_targets_and_other_environments(site, options):
    targets = """
env.Program("app", "app.c", LIBS=["steps"], LIBPATH=["."])
Environment(tools=["gcc", "ar"]).StaticLibrary("steps", "a/steps.c")
env["LINKCOM"] += " -Wl,--defsym=late=0"
"""
    create(site, targets + scons.OPT_IN, opt_in="")
    write(site.source, {"a/steps.c": SOURCES["steps.c"]})
    site.run("scons", *options)
    site.assert_app_works()
    assert "late" in addresses(site.output("app"))
    for goal in (".", "app"):
        site.run("scons", "--question", *options, goal)
    write(site.source, {"app.order": "step_7\nstep_0"})
    assert site.rebuilt(lambda: site.run("scons", *options, "app")) == {"app"}
    site.assert_app_works(["step_7", "step_0"])


def test_opting_in_leaves_scons_itself_unchanged(site):
    check = """
import atexit, SCons.Script.Main
def functions(): return {k: v for k, v in vars(SCons.Script.Main).items() if callable(v)}
before = functions()
atexit.register(lambda: print("unchanged:", functions() == before))
"""
    create(site, opt_in=check + scons.OPT_IN)
    assert "unchanged: True" in site.run("scons").stdout
    site.assert_app_works()


def test_launcher_finds_the_link_in_a_longer_command(site):
    targets = """
objects = env.Object(["app.c", "steps.c"])
link = "$LINK -o $TARGET $SOURCES"
env.Program("quiet", objects, LINKCOM="@A=1 " + link)
env.Program("shell", objects, LINKCOM=f"cd . && rm -f $TARGET; {link} && touch shell.done")
env.Program("listed", objects, LINKCOM=["rm -f $TARGET", link, Touch("listed.done")])
env.Program("app", objects, LINKCOM=lambda target, source, env: os.system("cc -o app *.o"))
"""
    create(site, targets, 'targets:\n  "*":\n    algorithm: user\n    order: app.order\n')
    assert "warning: app: not ordered: $LINKCOM has no command" in site.run("scons").stderr
    for name in ("quiet", "shell", "listed"):
        site.assert_app_works(app=site.source / name)
    assert len(list(site.source.glob("*.done"))) == 2
    site.assert_app_is_plain()


def test_cache_is_shared_between_checkouts_and_never_hides_a_profile(site, tmp_path):
    create(site, f"CacheDir({str(tmp_path / 'cache')!r})\n{APP}", APP_CONFIG)
    untrained = shutil.copytree(site.source, tmp_path / "untrained")
    site.run("scons")
    assert "Retrieved `app'" not in site.run("scons", cwd=untrained).stdout
    assert (untrained / "profiles/app.profile").stat().st_size > 0

    site.run("scons", "--clean")
    trained = shutil.copytree(site.source, tmp_path / "trained", ignore=lambda *_: [".linkorder"])
    site.run("scons")
    assert "Retrieved `app'" in site.run("scons", cwd=trained).stdout
    site.assert_app_works(app=trained / "app")
    assert "app: trained" in site.run("scons", "linkorder-train", cwd=trained).stderr

    site.record_backwards()
    site.run("scons")
    site.assert_app_works(APP_ORDER[::-1])


def test_scons_of_another_python_keeps_the_projects_site_folder(site, tmp_path):
    # Without site-packages, this SCons can import neither linkorder nor what that needs.
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/SCons").symlink_to(Path(SCons.__file__).parent)
    start = "import SCons.Script\nSCons.Script.main()"
    write_script(tmp_path / "bin/scons", start, f"{sys.executable} -S")
    site.env["PATH"] = f"{tmp_path / 'bin'}:/usr/bin:/bin"
    create(site, "env.Program(Glob(), ['app.c', 'steps.c'])\n", config="wrong")
    write(site.source, {"site_scons/site_init.py": "def Glob(): return 'app'\n"})
    write(site.source, {"other.yaml": USER_CONFIG})
    summary = site.linkorder_build("--config=other.yaml").stderr
    assert "1 of 1 target ordered" in summary
    assert "keep the order" not in summary  # The project has opted in.
    site.assert_app_works()


def test_advice_after_building_an_unmodified_project_keeps_the_order(site):
    create(site, opt_in="")
    command = re.search("keep the order with `(.*)`", site.linkorder_build().stderr)[1]
    write(site.source, {"app.order": "step_7\nstep_0"})
    assert site.rebuilt(lambda: site.run(*shlex.split(command))) == {"app"}
    site.assert_app_works(["step_7", "step_0"])


def test_awkward_names_stay_text_and_an_order_file_may_be_built(tmp_path):
    site = Site.under(tmp_path / "`exit 9` $HOME 'q' \"", scons)
    site.build, name = site.source, "a 'b' #c"
    targets = APP.replace("'app'", repr(name))
    targets += "env.Command('made.order', 'app.order', Copy('$TARGET', '$SOURCE'))\n"
    create(site, targets, "wrong", scons.OPT_IN.replace("(env)", "(env, 'sub/the config.yaml')"))
    config = USER_CONFIG.replace("  app:", f'  "{name}":').replace("app.order", "../made.order")
    write(site.source, {"sub/the config.yaml": config})
    site.run("scons", name)
    site.assert_app_works(app=site.source / name)
    assert site.rebuilt(lambda: site.run("scons")) == set()


def test_cross_compiled_target_is_ordered_but_never_run(site):
    targets = "env.Replace(CC='aarch64-linux-gnu-gcc')\n" + APP + APP.replace("'app'", "'other'")
    create(site, targets, USER_CONFIG + '  other:\n    train: "touch ran"\n')
    assert "a cross build can't train" in site.run("scons").stderr
    assert "another machine" in site.run("scons", "linkorder-train", status=2).stderr
    assert not (site.source / "ran").exists()
    site.assert_app_works_on_aarch64()


def test_project_can_declare_a_cross_build(site):
    opt_in = scons.OPT_IN.replace("(env)", "(env, cross=True)")
    create(site, config=APP_CONFIG.replace("fail", "warn"), opt_in=opt_in)
    assert "0 of 1 target ordered" in site.linkorder_build(status=1).stderr
    assert site.app_runs() == 0


def test_platform_without_elf_builds_unordered_with_one_message(site):
    targets = """
env.Replace(CC="clang-19", CCFLAGS="--target=wasm32")
env.Replace(LINKFLAGS="-target wasm32 -nostdlib -Wl,--no-entry")
env.Program("app", "tiny.c")
env.Program("other", "tiny.c")
"""
    create(site, targets, USER_CONFIG.replace("  app:", '  "*":'), opt_in="")
    result = site.linkorder_build()
    site.assert_app_is_webassembly(result)
    assert result.stderr.count("\n") == 1


def test_init_finds_test_programs_that_a_python_function_runs(site):
    targets = """
env.SharedLibrary("lib/steps", "steps.c")
unit = env.Program("steps_test", "app.c", LIBS=["steps"], LIBPATH=["lib"])
tool = env.Program("tool", "app.c", LIBS=["steps"], LIBPATH=["lib"])
env["BUILDERS"]["RunTests"] = Builder(action=lambda target, source, env: 0)
env.RunTests("results", [unit, tool])
Default(tool)
"""
    create(site, targets, opt_in="")
    (site.source / "linkorder.yaml").unlink()
    assert "no test runs them: tool" in site.run("linkorder", "init").stderr
    assert "1 of 1 target ordered" in site.run("linkorder", "build").stderr


def test_inventory_lists_targets_before_there_is_a_yaml(site, tmp_path):
    targets = """
env.StaticLibrary("steps.c")
env.SharedLibrary("lib/shapes", "steps.c", SHLIBVERSION="2.0.1")
env.LoadableModule("_plugin", "steps.c", LDMODULEPREFIX="", LDMODULESUFFIX=".abi3.so")
"""
    create(site, APP + targets)
    (site.source / "linkorder.yaml").unlink()
    inventory = find_adapter(site.source).inventory(site.source, tmp_path)
    assert linked_targets(inventory) == [
        ("_plugin", "module"),
        ("app", "executable"),
        ("shapes", "shared"),
    ]
    assert not site.output("app").exists()
