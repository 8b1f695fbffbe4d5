"""After any series of edits, a relink gives the very bytes of a clean link."""

import os
import random
import shutil

import pytest
from linking import LINKERS, compile_all, launch, use, want_order

from support import run, write_script

STEPS = int(os.environ.get("LINKORDER_TEST_STEPS", 14))
SEEDS = range(int(os.environ.get("LINKORDER_TEST_SEEDS", 1)))
FILES = ["a", "b", "c", "d"]
FLAGS = ["-Wl,--gc-sections", "-no-pie", "-Wl,-z,now", "-rdynamic"]


class Project:
    """Two loose objects, and two more in a library that the linker has to search for."""

    def __init__(self, folder, linker, generator):
        self.folder, self.linker, self.random = folder, linker, generator
        self.sizes = {f"{file}{n}": 8 for file in FILES for n in range(4)}
        self.homes = {name: name[0] for name in self.sizes}
        self.called = set(self.sizes)
        self.extras = dict.fromkeys(FILES, "")
        self.compile_flags = dict.fromkeys(FILES, ())
        self.flags, self.hidden_flag, self.compiler = set(), "", "gcc"
        self.library_path, self.archive_kind, self.version = ["late"], "rcs", 0
        self.written = {}
        for name in ("early", "late", "local"):
            (folder / name).mkdir(parents=True)
        self.change_profile()
        self.write_library("late")

    def source(self, file):
        text = f"static __attribute__((noinline)) int helper(int x) {{ return x + {ord(file)}; }}\n"
        for name in [name for name in self.sizes if self.homes[name] == file]:
            body = f'__asm__(".fill {self.sizes[name]},1,0x90"); return helper(x) + {self.version};'
            text += f"int {name}(int x) {{ {body} }}\n"
        return text + self.extras[file]

    def compile(self, file, text, flags=()):
        if self.written.get(file) != (text, flags):
            compile_all(self.folder, {f"{file}.c": text}, *flags)
            self.written[file] = text, flags

    def write_library(self, place):
        for file in FILES:
            self.compile(file, self.source(file), self.compile_flags[file])
        (self.folder / place / "libcd.a").unlink(missing_ok=True)
        run("ar", self.archive_kind, f"{place}/libcd.a", "c.o", "d.o", cwd=self.folder)

    def write_libraries(self):
        for library in self.folder.glob("*/libcd.a"):
            self.write_library(library.parent.name)

    def resize_function(self):
        self.sizes[self.random.choice(list(self.sizes))] = self.random.choice([8, 9, 300])
        self.write_libraries()

    def change_constants(self):
        self.version = self.version % 90 + 1
        self.write_libraries()

    def move_function(self):
        self.homes[self.random.choice(list(self.sizes))] = self.random.choice(FILES)
        self.write_libraries()

    def add_code(self):
        file = self.random.choice(FILES)
        self.extras[file] = self.random.choice(
            [
                "",
                f"int {file}_added(int x) {{ return x * 3; }}",
                f"void {file}_text_end(void) {{}}",
                f"static __attribute__((used)) int {'b' if file == 'a' else 'a'}9 = 1;",
                f'__attribute__((section(".text.helper"))) int {file}_too(int x) {{ return x; }}',
            ]
        )
        self.write_libraries()

    def change_compile_flags(self):
        choices = [(), ("-fno-function-sections",), ("-O2",)]
        self.compile_flags[self.random.choice(FILES)] = self.random.choice(choices)
        self.write_libraries()

    def change_archive_kind(self):
        self.archive_kind = "rcsT" if self.archive_kind == "rcs" else "rcs"
        self.write_libraries()

    def toggle_call(self):
        self.called ^= {self.random.choice(list(self.sizes))}

    def add_earlier_library(self):
        """It differs from the others, and the search finds it first."""
        self.version = self.version % 90 + 1
        self.write_library(self.random.choice(["early", "local"]))

    def remove_earlier_library(self):
        (self.folder / self.random.choice(["early", "local"]) / "libcd.a").unlink(missing_ok=True)

    def change_library_path(self):
        self.library_path = self.random.choice([["late"], ["early", "late"], ["late", "early"]])

    def toggle_link_flag(self):
        self.flags ^= {self.random.choice(FLAGS)}

    def change_compiler(self):
        """The link command stays the same: only what `./cc` runs is changed."""
        self.compiler = self.random.choice(["gcc", "clang"])
        self.hidden_flag = self.random.choice(["", "-Learly", "-no-pie"])

    def change_profile(self):
        names = self.random.sample([*self.sizes, "main", "helper"], 10)
        want_order(self.folder, [*names, "a9"])

    def nothing(self):
        pass

    def link(self):
        calls = sorted(self.called)
        main = "".join(f"int {name}(int);" for name in calls)
        self.compile(
            "main", f"{main} int main(int n) {{ return {'+'.join(f'{c}(n)' for c in calls)}; }}"
        )
        write_script(self.folder / "cc", f'exec {self.compiler} {self.hidden_flag} "$@"')
        words = ["./cc", *use(self.linker), "-o", "app", "main.o", "a.o", "b.o", "-Llocal", "-lcd"]
        path = ":".join(str(self.folder / place) for place in self.library_path)
        environment = {"LIBRARY_PATH": path, "LINKORDER_VERBOSE": "1"}
        result = launch(self.folder, "--", *words, *sorted(self.flags), env=environment)
        assert " placed" in result.stderr, result.stderr
        return (self.folder / "app").read_bytes(), "-Map=" not in result.stderr


EDITS = [
    *[Project.resize_function, Project.change_constants, Project.add_code] * 2,
    *(Project.move_function, Project.change_compile_flags, Project.change_archive_kind),
    *(Project.toggle_call, Project.add_earlier_library, Project.remove_earlier_library),
    *(Project.change_library_path, Project.toggle_link_flag, Project.change_compiler),
    *(Project.change_profile, Project.nothing),
]


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_relink_equals_a_clean_link(tmp_path, linker, seed):
    generator = random.Random(f"{linker} {seed}")
    project = Project(tmp_path / "project", linker, generator)
    project.link()
    state, reused = project.folder / ".linkorder", 0
    edits = [Project.change_constants, *generator.sample(EDITS * (STEPS // len(EDITS) + 1), STEPS)]
    for step, edit in enumerate(edits):
        edit(project)
        relinked, was_reused = project.link()
        reused += was_reused
        state.rename(tmp_path / "state")
        clean, was_reused = project.link()
        assert not was_reused
        assert relinked == clean, [edit.__name__ for edit in edits[: step + 1]]
        shutil.rmtree(state)
        (tmp_path / "state").rename(state)
    assert reused >= 2
