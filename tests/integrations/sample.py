"""The project of the shared behaviour tests, and the drivers that build it.

Each driver_<name>.py beside this file is a build system. `site` is a `Site`.

    project_files(targets, opted_in)  {path: text}: the build files for a list of `Target`
    configure(site)                   the ordinary configure step, if there is one
    build(site, target=None, **run)   the ordinary build command; returns `site.run(..., **run)`
    arguments(site)                   for `linkorder build`, after `--`
    install(site, prefix), clean(site)

Compilers and flags come from `site.env`: CC, CXX, CFLAGS, CXXFLAGS and LDFLAGS.

A driver that has `CONFIGURATIONS`, its own names for `debug` and `release`, also runs
test_configurations.py. It then has to follow a target's `is_default` and `checks`, and the site's
`configuration` and `is_cross`.

A driver may also have `OUTPUT_FOLDER`, where the build folder has its programs; `is_copy(path)`,
for a program that it keeps under a second name; and `COMPILES_C = False`, if it doesn't run the C
compiler itself. That leaves it out of the tests of C's flags and compile caches.
"""

import os
import re
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path

from linkorder.build.graph import target_names
from support import LINKORDER, QEMU, assert_placed, layout, run, write

DRIVERS = {
    path.stem.removeprefix("driver_"): import_module(path.stem)
    for path in sorted(Path(__file__).parent.glob("driver_*.py"))
}
C_DRIVERS = {name: own for name, own in DRIVERS.items() if getattr(own, "COMPILES_C", True)}
COMPILERS = {"gcc": ("gcc", "g++"), "clang": ("clang-19", "clang++-19")}


@dataclass(frozen=True)
class Check:
    """A test of the project's own, which runs a program."""

    arguments: tuple = ()
    folder: str = "."  # In the source folder.
    environment: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Target:
    name: str
    kind: str  # executable, shared, module or static
    sources: tuple
    links: tuple = ()  # Names of earlier targets.
    is_default: bool = True
    checks: tuple = ()


TARGETS = {
    target.name: target
    for target in [
        Target("steps", "static", ("steps.c",)),
        Target("app", "executable", ("app.cpp",), ("steps",)),
        Target("shapes", "shared", ("shapes.c",)),
        Target("plugin", "module", ("plugin.c",)),
        Target("host", "executable", ("host.c",), ("shapes",)),
    ]
}
APP = ("steps", "app")
APP_ORDER = ["step_6", "step_1", "step_4"]
SHAPES_ORDER = ["shape_5", "shape_0", "shape_3"]
PLUGIN_ORDER = ["plug_7", "plug_2", "plug_4"]

APP_CONFIG = """\
targets:
  app:
    algorithm: startup
    train: "{target}"
    on_error: fail
"""
USER_CONFIG = "targets:\n  app:\n    algorithm: user\n    order: app.order\n    on_error: fail\n"
FULL_CONFIG = f"""{APP_CONFIG}\
  shapes:
    algorithm: startup
    train: "{{target:host}} {{target:plugin}}"
  "plug*":
    algorithm: user
    order: plugin.order
"""


def functions(prefix):
    """Eight functions that the compiler can't fold, with a branch that training never takes."""
    return "#include <stdio.h>\n" + "".join(
        f"__attribute__((noinline)) int {prefix}_{n}(int x) {{\n"
        f'  if (x == {-9 - n}) {{ puts("rare"); fflush(stdout); printf("%d\\n", x); return 0; }}\n'
        f"  return (x * {2 * n + 3} + {n}) % 1000;\n}}\n"
        for n in range(8)
    )


SOURCES = {
    "steps.c": functions("step"),
    "shapes.c": functions("shape"),
    "plugin.c": functions("plug"),
    "plugin.order": "\n".join(PLUGIN_ORDER) + "\n",
    "app.cpp": """\
#include <stdio.h>
#include <stdlib.h>
#ifdef __cplusplus
extern "C"
#endif
int step_1(int), step_4(int), step_6(int);
int main(int argc, char **argv) {
  if (getenv("RUN_LOG")) fputs("run\\n", fopen(getenv("RUN_LOG"), "a"));
  int x = 1;
  for (int i = 0; i < 1000; ++i)
    x = argc > 1 ? step_6(step_1(step_4(x))) : step_4(step_1(step_6(x)));
  printf("%d\\n", step_6(1) + step_1(2) + step_4(3));
  return x < 0;
}
""",
    "host.c": """\
#include <dlfcn.h>
#include <stdio.h>
int shape_0(int), shape_3(int), shape_5(int);
int main(int argc, char **argv) {
  int (*plug)(int) = (int (*)(int))dlsym(dlopen(argv[1], RTLD_NOW), "plug_2");
  printf("%d\\n", plug(shape_3(shape_0(shape_5(argc)))));
}
""",
}
SOURCES["app.c"] = SOURCES["app.cpp"]
SOURCES["app.order"] = "\n".join(APP_ORDER)
SOURCES["tiny.c"] = "int f(void) { return 1; }"
APP_OUTPUT = "69\n"
HOST_OUTPUT = "882\n"


@dataclass
class Site:
    """A copy of the project, with its build folder."""

    driver: object
    source: Path
    build: Path
    env: dict = field(default_factory=dict)
    configuration: str = ""  # debug or unchosen. By default, one that adds no flags.
    is_cross: bool = False  # For AArch64, with QEMU as the emulator.

    @classmethod
    def under(cls, folder, driver, compiler="gcc"):
        cc, cxx = COMPILERS[compiler]
        folder = folder / "my projéct"
        env = {"CC": cc, "CXX": cxx, "CFLAGS": "-O2", "CXXFLAGS": "-O2"}
        site = cls(driver, folder / "søurce tree", folder / "buïld tree", env)
        site.env["RUN_LOG"] = str(folder / "runs.log")
        return site

    def create(self, config=APP_CONFIG, names=APP, *, opted_in):
        """`names` are those of `TARGETS`, or else targets."""
        targets = [TARGETS[name] if isinstance(name, str) else name for name in names]
        files = self.driver.project_files(targets, opted_in)
        write(self.source, SOURCES | files | {"linkorder.yaml": config})
        return self

    def run(self, *command, env=None, **options):
        return run(*command, env=self.env | (env or {}), **{"cwd": self.source} | options)

    def linkorder_build(self, *options, arguments=(), **run_options):
        command = [LINKORDER, "build", self.source, "-B", self.build, "-j1", *options]
        return self.run(*command, "--", *self.driver.arguments(self), *arguments, **run_options)

    def output(self, name):
        folder = self.build / getattr(self.driver, "OUTPUT_FOLDER", "")
        return folder / (name if TARGETS[name].kind == "executable" else f"lib{name}.so")

    def stamps(self):
        """Changes whenever something is compiled or linked."""
        files = [path for path in self.build.parent.rglob("*") if ".linkorder" not in path.parts]
        return {path: path.stat().st_mtime_ns for path in files if _is_built(path)}

    def rebuilt(self, action):
        """The names of the objects and programs that `action` writes."""
        before = self.stamps()
        action()
        written = [path for path, stamp in self.stamps().items() if before.get(path) != stamp]
        is_copy = getattr(self.driver, "is_copy", lambda _: False)
        return {path.name for path in written if not is_copy(path)}

    def record_backwards(self):
        """Replaces the profile with one of a run that calls the steps in the other order."""
        app, profile = self.output("app"), self.source / "profiles/app.profile"
        self.run("linkorder", "record", "--binary", app, "-o", profile, "--", app, "backwards")

    def is_instrumented(self, name):
        return bool(re.search("gcov|llvm_prof", run("nm", self.output(name)).stdout))

    def app_runs(self):
        log = Path(self.env["RUN_LOG"])
        return len(log.read_text().split()) if log.exists() else 0

    def assert_app_works(self, order=APP_ORDER, app=None):
        app = app or self.output("app")
        assert_placed(app, order)
        assert run(app).stdout == APP_OUTPUT

    def assert_app_is_plain(self):
        assert layout(self.output("app"), APP_ORDER) == sorted(APP_ORDER)
        assert run(self.output("app")).stdout == APP_OUTPUT

    def assert_app_works_on_aarch64(self):
        assert layout(self.output("app"), APP_ORDER) == APP_ORDER
        assert run(*QEMU, self.output("app")).stdout == APP_OUTPUT

    def assert_app_is_webassembly(self, result):
        """And that the build's `result` has one message of ours, which says why it is unordered."""
        lines = (result.stdout + result.stderr).splitlines()
        (message,) = [line for line in lines if line.startswith("linkorder:")]
        assert "doesn't use ELF" in message
        assert self.output("app").read_bytes().startswith(b"\0asm")

    def assert_everything_works(self):
        self.assert_app_works()
        assert_placed(self.output("shapes"), SHAPES_ORDER)
        assert_placed(self.output("plugin"), PLUGIN_ORDER)
        assert run(self.output("host"), self.output("plugin")).stdout == HOST_OUTPUT


def _is_built(path):
    # Configuring may try the compiler out again.
    if not path.is_file() or any(part.endswith(("-private", "_temp")) for part in path.parts):
        return False
    with open(path, "rb") as file:
        return file.read(4) == b"\x7fELF" and not os.path.islink(path)


def linked_targets(inventory):
    """(name, kind) of each, sorted."""
    names = target_names(inventory.graph)
    return sorted((name, inventory.graph[key].kind) for key, name in names.items())


def has_function_sections(site, source):
    """Whether the object compiled from `source` has a section for each function."""
    stem = Path(source).stem
    names = {f"{name}{suffix}" for name in (stem, source) for suffix in (".o", ".os")}
    (path,) = [path for path in site.stamps() if path.name in names]
    return ".text." in run("readelf", "-SW", path).stdout.replace(".text.startup ", "")
