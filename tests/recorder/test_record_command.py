"""`linkorder record`, as a user runs it."""

import platform
import shutil
import signal
import subprocess
import sys
import threading

import pytest
from recorder_support import PROGRAMS, build, names

from linkorder.profile.store import load_profile
from linkorder.recorder.compiler import runtime_library
from linkorder.recorder.processes import wait_for
from support import LINKORDER, linkorder, run

QUITS = "int main(int count, char **words) { return count - 1; }"


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "é a:b"
    folder.mkdir()
    return build(folder, QUITS)


def record(app, *command, binary="app", **options):
    arguments = ("--binary", binary, "-o", "app.profile", "--", *command)
    return linkorder("record", *arguments, cwd=app.parent, **options)


def test_passes_on_the_status_and_leaves_the_binary_alone(app):
    before = app.read_bytes()
    result = record(app, "./app", "x", "y", status=2)
    assert "failed with status 2" in result.stderr
    assert "main" in names(load_profile(app.with_suffix(".profile")))
    assert app.read_bytes() == before


@pytest.mark.parametrize("linkage", ["-pie", "-static"])
def test_sigterm_ends_the_command_and_keeps_its_profile(tmp_path, linkage):
    source = '#include <unistd.h>\nint main(void) { write(1, "!", 1); sleep(60); }'
    app = build(tmp_path, source, f"gcc {linkage}")
    command = [LINKORDER, "record", "--binary", app, "-o", tmp_path / "profile", "--", app]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        assert process.stdout.read(1) == b"!"
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert "main" in names(load_profile(tmp_path / "profile"))
    assert {path.name for path in tmp_path.iterdir()} == {"app", "app.c", "profile"}


def test_a_signal_that_another_thread_catches_is_handled_during_the_wait():
    process = subprocess.Popen(["sleep", "30"])
    previous = signal.signal(signal.SIGUSR1, lambda *_: process.terminate())
    threading.Timer(0.1, signal.raise_signal, [signal.SIGUSR1]).start()
    status = wait_for(process)
    signal.signal(signal.SIGUSR1, previous)
    assert status == -signal.SIGTERM


@pytest.mark.parametrize(
    "command, binary, status, message",
    [
        ([], "app", 2, "after `--`"),
        (["true"], "app", 1, "never ran"),
        (["sh", "-c", "exit 9"], "app", 9, "never ran"),
        (["cmp", "app", "app"], "app", 1, "`cmp app app` recorded nothing"),
        (["./missing"], "app", 1, "can't run ./missing"),
        (["./app"], "missing", 1, "No such file"),
        (["./app"], "app.c", 1, "not an ELF file"),
    ],
)
def test_mistakes_are_named(app, command, binary, status, message):
    assert message in record(app, *command, binary=binary, status=status).stderr
    assert not app.with_suffix(".profile").exists()


def test_never_overwrites_another_kind_of_file(app):
    app.with_suffix(".profile").write_text("main helper 10\n")
    assert "left alone" in record(app, "./app", status=1).stderr
    assert app.with_suffix(".profile").read_text() == "main helper 10\n"


def test_stripped_binary_needs_its_own_symbols(app):
    folder = app.parent
    run("strip", app, "-o", folder / "stripped")
    build(folder, "int main(void) { return 0; }", name="another")
    assert "no symbol table" in record(app, "./stripped", binary="stripped", status=1).stderr
    command = ("record", "--binary", "stripped", "-o", "profile", "--symbols")
    result = linkorder(*command, "another", "--", "./stripped", cwd=folder, status=1)
    assert "code differs" in result.stderr
    linkorder(*command, "app", "--", "./stripped", cwd=folder)
    assert "main" in names(load_profile(folder / "profile"))


def test_another_build_of_the_same_size_is_not_touched(app):
    other = build(app.parent, QUITS.replace("- 1", "- 2"), name="bpp")
    assert other.stat().st_size == app.stat().st_size
    assert "never ran" in record(app, other, "x", status=1).stderr


def test_hardened_kernel_is_explained(app):
    source = """#include <sys/prctl.h>
    #include <unistd.h>
    enum { DENY_WRITE_EXECUTE = 65 };
    int main(int count, char **words) {
      return prctl(DENY_WRITE_EXECUTE, 1, 0, 0, 0) ? 99 : execv(words[1], words + 1);
    }"""
    message = record(app, build(app.parent, source, name="harden"), "./app", status=1).stderr
    assert "change its own code" in message
    assert "perf record" in message


def test_other_machines_are_explained(app):
    flags = ["-c", "--target=riscv64-linux-gnu"]
    build(app.parent, QUITS, "clang", "riscv.o", flags)
    run("ld.lld", "-e", "main", "riscv.o", "-o", "riscv", cwd=app.parent)
    assert "x86-64 and AArch64 only" in record(app, "true", binary="riscv", status=1).stderr


def test_parallel_first_uses_share_a_cache_and_clang_can_fill_it(tmp_path):
    app = build(tmp_path, PROGRAMS / "threads.c", "gcc -O1 -static")
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/cc").symlink_to(shutil.which("clang"))
    script = "for i in 1 2; do $0 record --binary app -o $i -- ./app 9 > $i.out & done; wait"
    environment = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    run("sh", "-c", f"PATH=$PWD/bin:$PATH; {script}", LINKORDER, cwd=tmp_path, env=environment)
    (library,) = (tmp_path / "cache/linkorder").iterdir()
    assert b"clang version" in library.read_bytes()
    for number in "12":
        assert "work" in names(load_profile(tmp_path / number))
        assert (tmp_path / f"{number}.out").read_text() == run(app, 9).stdout


@pytest.mark.parametrize("damage", ["emptied", "cut", "flipped"])
def test_a_damaged_runtime_is_made_again(app, tmp_path, damage):
    environment = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    intact = runtime_library(platform.machine(), tmp_path)
    content = intact.read_bytes()
    damaged = {"emptied": b"", "cut": content[:5000], "flipped": content.replace(b"\xe8", b"\xcc")}
    cached = tmp_path / "cache/linkorder" / intact.name
    cached.parent.mkdir(parents=True)
    cached.write_bytes(damaged[damage])
    record(app, "./app", env=environment)
    assert cached.read_bytes() == content


@pytest.mark.parametrize("linkage", ["-pie", "-static"])
def test_a_program_out_of_reach_is_not_said_to_have_never_run(tmp_path, linkage):
    app = build(tmp_path, QUITS, f"gcc {linkage}")
    message = record(app, "unshare", "--user", "./app", status=1).stderr
    assert "`unshare --user ./app` recorded nothing" in message
    assert "never ran" not in message
    message = record(app, "sh", "-c", "./app; unshare --user sh -c ./app").stderr
    assert "warning: app: some programs started as another user or in another namespace" in message


@pytest.fixture
def no_cache(app):
    """An environment whose cache folder can't be made."""
    return {"XDG_CACHE_HOME": str(app)}


def test_works_without_a_cache(app, no_cache):
    assert "warning" not in record(app, "./app", env=no_cache).stderr


def test_a_missing_compiler_is_named(app, no_cache):
    environment = no_cache | {"PATH": "/nonexistent", "CC": ""}
    assert "needs GCC or Clang" in record(app, "./app", env=environment, status=1).stderr


def test_importing_training_is_light():
    script = "import sys, linkorder.recorder.training; print('numpy' in sys.modules)"
    assert run(sys.executable, "-c", script).stdout == "False\n"


def test_training_can_be_imported_where_unix_modules_are_missing():
    hide = "import sys; sys.modules['fcntl'] = sys.modules['resource'] = None"
    run(sys.executable, "-c", f"{hide}; import linkorder.recorder.training")
