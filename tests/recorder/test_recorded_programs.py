"""A recorded program does what it does unrecorded, and its functions are still seen."""

import sys
import sysconfig
from dataclasses import replace

import pytest
from recorder_support import (
    PROGRAMS,
    TIGHT,
    assert_unchanged,
    build,
    call_names,
    execute,
    names,
    record,
    window_names,
)

from linkorder.recorder.sampling import Sampling
from support import QEMU, write

AWKWARD = (
    *("blocked", "handlers", "small_stack", "timer_thread", "forks", "vforks", "spawns", "execs"),
    *("quits", "killed", "looks_around"),
)
TOOLCHAINS = (
    "gcc -O2",
    "gcc -O0 -static",
    "gcc -Os -no-pie",
    "gcc -O2 -static-pie -fcf-protection",
    "clang -O2 -no-pie -fuse-ld=lld",
)
BUSY = replace(TIGHT, window_functions=8, overhead=0.5)
PLUGIN = """
static volatile int total;
__attribute__((noinline)) static void early(void) { total++; }
__attribute__((constructor)) static void start(void) { early(); }
__attribute__((noinline)) static int left(int x) { return total += x; }
__attribute__((noinline)) static int right(int x) { return total ^= x; }
int work(int x) { return left(x) + right(x + 1); }
"""


@pytest.fixture(scope="module", params=["gcc -O2", "gcc -O2 -static"])
def awkward(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("awkward")
    # Lazy binding alone would overflow the small stack.
    return build(folder, PROGRAMS / "awkward.c", request.param, flags=["-Wl,-z,now"])


@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_program(awkward, case):
    assert "witness" in names(assert_unchanged(awkward, awkward, case))
    assert [path.name for path in awkward.parent.iterdir()] == ["app"]


@pytest.mark.parametrize("compiler", TOOLCHAINS)
def test_threads_race_the_rearming(tmp_path, compiler):
    app = build(tmp_path, PROGRAMS / "threads.c", compiler)
    expected = execute([app, "1000"])
    for sampling in (BUSY, BUSY, Sampling(window_functions=3, allowance=0.05)):
        outcome, profile = record(app, app, 1000, sampling=sampling)
        assert outcome == expected
        assert len(profile.windows) >= 4
        assert {f"{kind}{n}" for kind in ("loop", "deep") for n in range(10, 70)} <= names(profile)


@pytest.mark.parametrize("compiler", ["gcc -fsanitize=address -no-pie", "clang -fsanitize=thread"])
def test_sanitized_program(tmp_path, compiler):
    app = build(tmp_path, PROGRAMS / "threads.c", compiler)
    assert "loop10" in names(assert_unchanged(app, app, 20, sampling=BUSY))


@pytest.fixture(params=["-pie", "-static"])
def aarch64_compiler(request):
    return f"aarch64-linux-gnu-gcc -O2 -mbranch-protection=standard {request.param}"


def test_threads_on_aarch64(tmp_path, aarch64_compiler):
    app = build(tmp_path, PROGRAMS / "threads.c", aarch64_compiler)
    assert ("work", "loop10") in call_names(assert_unchanged(app, *QEMU, app, 50, sampling=BUSY))


def test_awkward_programs_on_aarch64(tmp_path, aarch64_compiler):
    app = build(tmp_path, PROGRAMS / "awkward.c", aarch64_compiler)
    for case in ("blocked", "handlers", "forks"):
        assert "witness" in names(assert_unchanged(app, *QEMU, app, case))


@pytest.mark.parametrize("compiler", ["g++ -O2", "g++ -O2 -static", "clang++ -O2 -march=native"])
def test_exceptions(tmp_path, compiler):
    source = """
    #include <cstdio>
    #include <stdexcept>
    struct Guard { ~Guard() { std::puts("unwound"); } };
    extern "C" [[gnu::noinline]] void thrower(int x) { if (x % 3) throw std::range_error("odd"); }
    extern "C" [[gnu::noinline]] void middle(int x) { Guard guard; thrower(x); }
    int main() {
      for (int i = 0; i < 300; i++)
        try { middle(i); } catch (const std::exception &error) { std::puts(error.what()); }
    }"""
    write(tmp_path, {"app.cpp": source})
    app = build(tmp_path, tmp_path / "app.cpp", compiler)
    assert {"thrower", "middle"} <= names(assert_unchanged(app, app))


def test_assembly_that_keeps_state_across_a_function_start(tmp_path):
    source = r"""
    #include <stdio.h>
    #include <sys/mman.h>
    #define FUNCTION(name) ".p2align 4\n.type " #name ", @function\n" #name ":\n"
    __asm__(".text\n"
      /* Flags and the red zone are live at `second`, as they may be in a cold part. */
      FUNCTION(first) "mov %rdi, -8(%rsp)\n cmp %rsi, %rdi\n jmp second\n"
      FUNCTION(second) "mov -8(%rsp), %rax\n adc $100, %rax\n ret\n"
      /* `mempcpy` enters `memmove` like this. */
      FUNCTION(whole) "mov %rdi, %rax\n inside: add %rsi, %rax\n add %rsi, %rax\n ret\n"
      FUNCTION(sideways) "mov $7, %eax\n jmp inside\n"
      FUNCTION(launch) "mov %rsp, %rsi\n mov %rdi, %rsp\n jmp fiber\n"
      FUNCTION(fiber) "mov $3, %eax\n mov %rsi, %rsp\n ret\n");
    long first(long, long), whole(long, long), sideways(long, long), launch(char *);
    int main(void) {
      char *stack = mmap(0, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
      char *top = stack + 4096;
      mprotect(top, 4096, PROT_NONE);
      for (long i = 0; i < 50; i++)
        printf("%ld %ld %ld %ld\n", first(i, 25), whole(i, 2), sideways(i, 3), launch(top));
    }"""
    app = build(tmp_path, source)
    assert {"second", "whole", "sideways", "fiber"} <= names(assert_unchanged(app, app))


def test_the_pacer_ends_with_its_process(tmp_path):
    source = """
    #include <stdio.h>
    #include <sys/prctl.h>
    #include <sys/wait.h>
    #include <unistd.h>
    int main(int count, char **words) {
      prctl(PR_SET_CHILD_SUBREAPER, 1);
      if (!fork()) execv(words[1], words + 1);
      int ended = 0;
      while (wait(0) > 0) ended++;
      printf("%d ended\\n", ended);
    }"""
    app = build(tmp_path, PROGRAMS / "awkward.c")
    assert_unchanged(app, build(tmp_path, source, name="reaper"), app, "blocked")


def test_wrapper_script_and_staged_copy(tmp_path):
    app = build(tmp_path, "int main(void) { return 3; }")
    write(tmp_path, {"run.sh": f"cd {tmp_path}; cp app staged; ./staged; echo $?"})
    assert "main" in names(assert_unchanged(app, "sh", tmp_path / "run.sh"))


def test_shared_library_with_its_constructor(tmp_path):
    library = build(tmp_path, PLUGIN, "gcc -O1 -shared -fPIC", "libwork.so")
    app = build(tmp_path, "int work(int); int main(void) { return work(1); }", flags=[library])
    found = names(assert_unchanged(library, app))
    assert {"early", "work", "left", "right"} <= found
    assert "main" not in found


def test_library_opened_and_closed_again_and_again(tmp_path):
    library = build(tmp_path, PLUGIN, "gcc -O1 -shared -fPIC", "libwork.so")
    source = """
    #include <dlfcn.h>
    #include <stdio.h>
    int main(void) {
      for (int i = 0; i < 100; i++) {
        void *library = dlopen("libwork.so", RTLD_NOW | RTLD_DEEPBIND);
        int (*work)(int) = dlsym(library, "work"), sum = 0;
        for (int j = 0; j < 100 * i; j++) sum ^= work(j);
        printf("%d %d\\n", sum, dlclose(library));
      }
    }"""
    app = build(tmp_path, source, flags=["-Wl,-rpath,$ORIGIN"])
    profile = assert_unchanged(library, app)
    assert sum("early" in window for window in window_names(profile)) > 1


def test_python_extension_module(tmp_path):
    source = """
    #include <Python.h>
    static PyObject *answer(PyObject *self, PyObject *none) { return PyLong_FromLong(42); }
    static PyMethodDef methods[] = {{"answer", answer, METH_NOARGS}, {0}};
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "deep", 0, -1, methods};
    PyMODINIT_FUNC PyInit_deep(void) { return PyModule_Create(&module); }"""
    include = f"-I{sysconfig.get_path('include')}"
    module = build(tmp_path, source, "gcc -O2 -shared -fPIC", "deep.so", [include])
    script = f"import sys; sys.path.append({str(tmp_path)!r}); import deep; print(deep.answer())"
    assert {"PyInit_deep", "answer"} <= names(
        assert_unchanged(module, sys.executable, "-c", script)
    )
