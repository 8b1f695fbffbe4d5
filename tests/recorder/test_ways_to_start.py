"""A program is recorded however it is started, and sees the environment that it was given."""

import shlex
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from recorder_support import assert_unchanged, build, execute, names, record

from linkorder.recorder.recording import recorded_command, recorder_environment, recording
from support import run

SHOWS_ITSELF = """
#include <stdio.h>
#include <string.h>
int main(int count, char **words, char **variables) {
  puts(words[0]);
  int total = 0;
  while (variables[total]) total++;
  for (int i = 0; total < 9 && i < total; i++) puts(variables[i]);
  return 3;
}"""
PYTHON = f"{shlex.quote(sys.executable)} -Sc"
WAYS = {
    "by a script": "./app",
    "through PATH": "PATH=$PWD app",
    "by a symbolic link": "ln -sf app alias; ./alias",
    "with no environment": "env -i ./app",
    "with its own preload": "env -i A=1 LD_PRELOAD=libm.so.6 ./app",
    "by a script with no environment": "env -i /bin/sh -c 'cd .; ./app'",
    "by vfork": f"""{PYTHON} 'import subprocess; subprocess.run("./app", env=dict(A="1"))'""",
    "by posix_spawn": f"""{PYTHON} 'import os; os.posix_spawn("app", ["x"], {{}}); os.wait()'""",
}


@pytest.fixture(scope="module", params=["gcc", "gcc -static", "musl-gcc"])
def app(request, tmp_path_factory):
    return build(tmp_path_factory.mktemp("starts"), SHOWS_ITSELF, request.param)


def in_folder(binary, script):
    return "sh", "-c", f"cd {binary.parent}; {script}; echo $?"


@pytest.mark.parametrize("way", WAYS)
def test_executable(app, way):
    assert "main" in names(assert_unchanged(app, *in_folder(app, WAYS[way])))


def test_a_failed_exec_keeps_its_error(app):
    assert_unchanged(app, *in_folder(app, "./app; env -i ./missing; ./app.c"))


@pytest.mark.parametrize(
    "script",
    [
        "/lib64/ld-linux-x86-64.so.2 ./app",
        "cp app staged; ./staged",
        "strip app -o stripped; ./stripped",
        "cp app moved; patchelf --set-rpath /opt/a/long/way/off moved; ./moved",
    ],
)
@pytest.mark.parametrize("compiler", ["gcc", "gcc -no-pie -fuse-ld=gold"])
def test_through_the_loader_or_as_a_changed_copy(tmp_path, compiler, script):
    app = build(tmp_path, SHOWS_ITSELF, compiler)
    assert "main" in names(assert_unchanged(app, *in_folder(app, script)))


def test_ldd_lists_only_the_programs_own_libraries(tmp_path):
    app = build(tmp_path, SHOWS_ITSELF)
    assert_unchanged(app, *in_folder(app, "./app; ldd app | cut -d '(' -f 1"))


def test_a_static_program_that_reads_itself_gets_the_original(tmp_path):
    source = """#include <sys/stat.h>
    #include <stdio.h>
    int main(int count, char **words) {
      struct stat file;
      return stat(words[1], &file) || !printf("%ld", file.st_size);
    }"""
    app = build(tmp_path, source, "gcc -static")
    assert record(app, app, app)[0][1] == str(app.stat().st_size)


def test_one_command_serves_several_binaries(tmp_path):
    shared = "gcc -shared -fPIC"
    linked = build(tmp_path, "int in_linked(void) { return 0; }", shared, "liblinked.so")
    opened = build(tmp_path, "int in_opened(void) { return 0; }", shared, "libopened.so")
    static = build(
        tmp_path,
        "int in_static() { return 0; } int main() { return in_static(); }",
        "gcc -static",
        "tool",
    )
    source = f"""#include <dlfcn.h>
    #include <stdlib.h>
    int in_linked(void);
    int in_host(void) {{
      int (*plugin)(void) = dlsym(dlopen("{opened}", RTLD_LAZY), "in_opened");
      return in_linked() + plugin() + system("{static}");
    }}
    int main(void) {{ return in_host(); }}"""
    host = build(tmp_path, source, flags=[linked])
    run(host)
    with ExitStack() as stack:
        all_four = [stack.enter_context(recording(path)) for path in (host, linked, opened, static)]
        program, words = recorded_command(all_four, ["env", "-i", str(host)], Path.cwd())
        assert execute(words, program, recorder_environment(all_four)) == (0, "", "")
        found = [{name for name in names(each.profile()) if name[:3] == "in_"} for each in all_four]
    assert found == [{"in_host"}, {"in_linked"}, {"in_opened"}, {"in_static"}]


def test_a_library_with_the_same_code_under_other_names_is_not_the_same(tmp_path):
    shared = "gcc -shared -fPIC"
    ours = build(tmp_path, "int ab(void) { return 0; } int cd(void) { return 1; }", shared, "a.so")
    other = build(tmp_path, "int ef(void) { return 0; } int gh(void) { return 1; }", shared, "b.so")
    source = "int cd(void), ef(void); int main(void) { return cd() + ef(); }"
    host = build(tmp_path, source, flags=[other, ours])
    assert names(assert_unchanged(ours, host)) & {"ab", "cd"} == {"cd"}


def test_identical_libraries_keep_their_own_events(tmp_path):
    source = "int ab(void) { return 0; } int cd(void) { return 1; }"
    first, second = (
        build(tmp_path, source, "gcc -shared -fPIC", name) for name in ("a.so", "b.so")
    )
    script = f"from ctypes import CDLL; CDLL('{second}').cd(); CDLL('{first}').ab()"
    with recording(first) as of_first, recording(second) as of_second:
        execute([sys.executable, "-Sc", script], None, recorder_environment([of_first, of_second]))
        found = [names(each.profile()) & {"ab", "cd"} for each in (of_first, of_second)]
    assert found == [{"ab"}, {"cd"}]
