import pytest
from laid_out import CLASSIFY, MAIN, Project, counts_of

from linkorder.blocks.branch_files import has_branches, read_branch_files
from linkorder.blocks.counting import counting
from linkorder.blocks.requirements import check_requirements
from linkorder.errors import LinkOrderError
from linkorder.recorder.workload import Runner, Workload
from support import run, write

MAP = "-fbasic-block-address-map"


def built(folder, source, *flags):
    write(folder, {"a.c": source})
    run("clang-19", "-O2", MAP, "-fuse-ld=lld", "a.c", *flags, "-o", "program", cwd=folder)
    return Project(folder, {})


@pytest.fixture(scope="module")
def simple(tmp_path_factory):
    project = built(tmp_path_factory.mktemp("simple"), CLASSIFY + MAIN, "-Wl,-q")
    return project, project.count()


def assert_balanced(counts):
    for block, runs in counts.runs.items():
        assert block == 0 or runs == sum(n for (_, to), n in counts.edges.items() if to == block)


def test_counts_are_exact(simple):
    _, counts = simple
    classify = counts_of(counts, "classify")
    assert classify.runs[0] == 1000
    assert sorted(n for (source, _), n in classify.edges.items() if source == 0) == [10, 990]
    assert len(classify.runs) < len(classify.function.blocks)
    assert_balanced(classify)
    assert_balanced(counts_of(counts, "main"))


def test_string_instructions_and_conditional_tail_calls_are_no_edges(tmp_path):
    source = """
    int rand(void);
    char buffer[100];
    __attribute__((noinline)) void clear(char *to, long count) {
      __asm__ volatile("rep stosb" : "+D"(to), "+c"(count) : "a"(0) : "memory");
    }
    __attribute__((noinline, optsize)) int pass(int n) { return n ? rand() : 1; }
    int main(int count, char **words) {
      for (int n = 0; n < 5; n++) clear(buffer, 99), pass(count);
    }
    """
    counts = built(tmp_path, source).count()
    assert counts_of(counts, "clear").runs == {0: 5}
    assert counts_of(counts, "pass").runs == {0: 5}


def test_threads_forks_and_execs_are_each_counted_once(tmp_path):
    source = """
    #include <pthread.h>
    #include <sys/wait.h>
    #include <unistd.h>
    void *work(void *_) { for (int n = 0; n < 100; n++) classify(n); return 0; }
    int main(int count, char **words) {
      work(0);
      if (count > 1) return 0;
      pthread_t thread;
      pthread_create(&thread, 0, work, 0);
      pthread_join(thread, 0);
      if (!fork()) { work(0); execl(words[0], words[0], "again", NULL); }
      wait(0);
    }
    """
    project = built(tmp_path, CLASSIFY + source, "-no-pie")
    counts = project.count("sh", "-c", "cp program copy && env -i ./copy")
    assert counts_of(counts, "classify").runs[0] == 400


def test_a_server_and_its_shared_library(tmp_path):
    library = CLASSIFY + "int serve(int n) { return classify(n) + 1; }"
    server = """
    #include <stdio.h>
    #include <unistd.h>
    int serve(int);
    int main(void) {
      for (int n = 0; n < 50; n++) serve(n);
      fclose(fopen("ready", "w"));
      pause();
    }
    """
    write(tmp_path, {"library.c": library})
    run("clang-19", "-O2", MAP, "-shared", "-fPIC", "library.c", "-o", "lib.so", cwd=tmp_path)
    project = built(tmp_path, server, tmp_path / "lib.so")
    workload = Workload(tmp_path, [["true"]], ["./program"], ["test", "-f", "ready"], 200)
    with counting([project.binary, tmp_path / "lib.so"]) as session:
        Runner(workload, {}, session.command).run()
        counts = session.counts()
    assert counts_of(counts, "classify").runs[0] == 50
    assert counts_of(counts, "main").runs[0] == 1


def test_an_instruction_that_valgrind_lacks_is_named(tmp_path):
    source = 'int main(void) { __asm__ volatile("vpxorq %zmm0, %zmm0, %zmm0"); }'
    project = built(tmp_path, source)
    workload = Workload(tmp_path, [["./program"]], (), (), 200)
    message = r"can't run an instruction in main .*AVX-512.*pgo: true"
    with pytest.raises(LinkOrderError, match=message), counting([project.binary]) as session:
        Runner(workload, {}, session.command).run()


def test_a_program_that_never_ran_or_has_no_map(simple):
    project, _ = simple
    with pytest.raises(LinkOrderError, match="program left no counts"):
        project.count("true")
    run("clang-19", "a.c", "-o", "unmapped", cwd=project.folder)
    with (
        pytest.raises(LinkOrderError, match="no address map"),
        counting([project.folder / "unmapped"]),
    ):
        pass


@pytest.mark.parametrize(
    ("compiler", "flags", "message"),
    [
        ("gcc", [], r"needs Clang 19.*`lto: true`"),
        ("clang-19", ["-march=skylake-avx512"], "AVX-512"),
        ("clang-19", ["-fsanitize=undefined,address"], "-fsanitize"),
        ("clang-19", ["--target=riscv64-linux-gnu"], "can't lay out blocks"),
    ],
)
def test_limits_are_known_before_any_build(compiler, flags, message):
    with pytest.raises(LinkOrderError, match=message):
        check_requirements([compiler], ["-O2", *flags])


def test_valgrind_is_needed_only_for_counting(monkeypatch):
    check_requirements(["clang-22"], ["-O2", "-march=x86-64-v3"])
    monkeypatch.setenv("PATH", "/usr/lib/llvm-19/bin")
    check_requirements(["clang"], [], needs_valgrind=False)
    with pytest.raises(LinkOrderError, match="needs Valgrind"):
        check_requirements(["clang"], [])


@pytest.fixture(scope="module")
def fdata(simple):
    folder = simple[0].folder
    options = ["-instrument", f"-instrumentation-file={folder}/fdata", "-o", "counting"]
    run("/usr/lib/llvm-19/bin/llvm-bolt", "program", *options, cwd=folder)
    run(folder / "counting")
    return folder / "fdata"


def test_bolts_counts_equal_valgrinds(simple, fdata):
    project, exact = simple
    assert has_branches(fdata)
    assert not has_branches(project.folder / "a.c")
    counts = read_branch_files([fdata], project.binary)
    for name in ("classify", "main"):
        assert counts_of(counts, name).edges == counts_of(exact, name).edges


def test_old_branches_dont_lay_out_an_edited_function(fdata, tmp_path, capsys):
    edited = built(
        tmp_path, CLASSIFY.replace("abs(n) % 100 != 99", "(n + rand()) % 77 != 9") + MAIN
    )
    (counts,) = read_branch_files([fdata], edited.binary).values()
    assert [function.function.symbols[0].name for function in counts.counted] == ["main"]
    assert "1 function changed" in capsys.readouterr().err


def test_perfs_branch_stacks(simple, tmp_path):
    """No machine that runs the tests has the hardware, so gdb single-steps to make the stack."""
    project, exact = simple
    script = """
import gdb, re
gdb.execute("break classify")
gdb.execute("run 97")
gdb.execute("delete")
def place():
    text = gdb.execute("info symbol $pc", to_string=True)
    found = re.match(r"(\\w+)(?: \\+ (\\d+))? in section \\.text(?: of .*/program)?$", text)
    return f"{found[1]}+{int(found[2] or 0):#x}" if found else "[unknown]"
stack = []
for _ in range(150):
    frame = gdb.selected_frame()
    (instruction,) = frame.architecture().disassemble(frame.pc())
    source = place()
    gdb.execute("nexti" if "rand" in instruction["asm"] else "stepi", to_string=True)
    if gdb.selected_frame().pc() != instruction["addr"] + instruction["length"]:
        stack.insert(0, f"{source}/{place()}/P/-/-/0/")
open("stacks", "w").write(" " + "  ".join(stack) + "\\n")
"""
    write(tmp_path, {"step.py": script})
    run("gdb", "-batch", "-nx", "-x", "step.py", project.binary, cwd=tmp_path)
    assert has_branches(tmp_path / "stacks")
    counts = read_branch_files([tmp_path / "stacks"], project.binary)
    assert counts_of(counts, "classify").edges.keys() == counts_of(exact, "classify").edges.keys()
