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
    *("quits", "killed", "looks_around", "holds_lock", "locks_memory"),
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


@pytest.mark.parametrize(
    "compiler",
    [
        *("gcc -fsanitize=address -no-pie", "gcc -fsanitize=thread", "gcc -fsanitize=leak"),
        *("clang -fsanitize=thread", "gcc -O2 -Wl,--no-as-needed -ljemalloc"),
    ],
)
def test_program_with_a_sanitizer_or_its_own_allocator(tmp_path, compiler):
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


@pytest.mark.parametrize("how", ["linked", "preloaded"])
def test_large_static_tls_beside_a_small_thread_stack(tmp_path, how):
    variable = "__thread char big[30000] __attribute__((aligned(256))); char *get() { return big; }"
    library = build(tmp_path, variable, "gcc -shared -fPIC -ftls-model=initial-exec", "libtls.so")
    source = """
    #include <pthread.h>
    #include <stdio.h>
    #include <stdlib.h>
    void *nothing(void *unused) { return unused; }
    int main(void) {
      for (size_t size = 16384; size < 65536; size += 1024) {
        pthread_t thread;
        pthread_attr_t small;
        pthread_attr_init(&small);
        pthread_attr_setstacksize(&small, size);
        printf("%d ", pthread_create(&thread, &small, nothing, 0) || pthread_join(thread, 0));
      }
      puts(getenv("GLIBC_TUNABLES"));
    }"""
    app = build(tmp_path, source, flags=["-Wl,--no-as-needed", library] if how == "linked" else [])
    variables = ["GLIBC_TUNABLES=glibc.malloc.check=0"]
    variables += [f"LD_PRELOAD={library}"] if how == "preloaded" else []
    assert "nothing" in names(assert_unchanged(app, "env", *variables, app))


def test_own_sanitizer_options(tmp_path):
    source = 'const char *__asan_default_options(void) { return "detect_leaks=0"; } int main() {}'
    app = build(tmp_path, source, "gcc -fsanitize=address")
    assert "main" in names(assert_unchanged(app, app))


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_events_beyond_the_address_space_limit(tmp_path, flags):
    app = build(tmp_path, PROGRAMS / "threads.c", "gcc -O2 -DTHREADS=1", flags=flags)
    command = ("sh", "-c", f"ulimit -s 256; ulimit -v 10000; {app} 1000 && echo finished")
    outcome, profile = record(app, *command, sampling=Sampling(allowance=60))
    assert outcome == execute(command)
    assert "finished" in outcome[1]
    assert sum(profile.samples) > 100_000  # They fill more chunks than are mapped at once.


@pytest.mark.parametrize(
    "compiler, emulator",
    [
        ("gcc -O2", []),
        ("clang -O1 -no-pie", []),
        ("gcc -Os -static", []),
        ("gcc -O2 -static-pie", []),
        ("aarch64-linux-gnu-gcc -O2", QEMU),
    ],
)
def test_backtraces_from_a_signal_handler_reach_main(tmp_path, compiler, emulator):
    app = build(tmp_path, PROGRAMS / "backtraces.c", compiler)
    sampling = Sampling(window_functions=3, allowance=60)
    assert record(app, *emulator, app, sampling=sampling)[0] == (0, "0 short\n", "")


def test_on_aarch64_only_branches_are_swapped(tmp_path):
    """Arm allows no other change to an instruction that another thread may be running."""
    source = r"""
    #include <stdio.h>
    #define FUNCTION(name) ".p2align 2\n.type " #name ", %function\n" #name ":\n"
    __asm__(".text\n"
      FUNCTION(plain) "add x0, x0, 1\n ret\n"
      FUNCTION(zero) "cbz x0, 1f\n mov x0, 5\n 1: ret\n"
      FUNCTION(bit) "tbnz x0, 1, plain\n mov x0, 7\n ret\n"
      FUNCTION(compare) "cmp x0, 2\n b flags\n"
      FUNCTION(flags) "b.lt plain\n mov x0, 9\n ret\n"
      FUNCTION(near) "adr x1, value\n ldr w0, [x1]\n ret\n"
      FUNCTION(page) "adrp x1, value\n ldr w0, [x1, :lo12:value]\n ret\n"
      FUNCTION(tail) "b zero\n"
      "value: .word 42\n");
    typedef long Function(long);
    Function plain, zero, bit, compare, flags, near, page, tail;
    int main(void) {
      Function *volatile all[] = {plain, zero, bit, compare, near, page, tail};
      int branches = 0;
      for (long i = 0; i < 35; i++) {
        printf("%ld ", all[i % 7](i / 7));
        for (int j = 0; j < 7; j++) branches += *(volatile unsigned *)all[j] >> 26 == 5;
      }
      return branches == 35 * 7;
    }"""
    app = build(tmp_path, source, "aarch64-linux-gnu-gcc -O1")
    (status, output, _), profile = record(app, *QEMU, app, sampling=TIGHT)
    assert (0, output, "") == execute([*QEMU, app])
    assert status == 1
    assert {"plain", "zero", "bit", "flags", "near", "page", "tail"} <= names(profile)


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
