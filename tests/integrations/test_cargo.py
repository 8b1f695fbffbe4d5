"""What is particular to Cargo. test_behaviour.py has what it shares with other build systems."""

import os
import re
import signal
import socket
import subprocess

import pytest

from support import LINKORDER, layout, linkorder, run, write, write_script

OPT_IN = '[build]\nrustc-workspace-wrapper = "rustc.linkorder"\n'
CONFIG = 'targets:\n  my-app:\n    algorithm: startup\n    train: "{target}"\n    on_error: fail\n'
RAN = ["third", "first", "second"]
OUTPUT = "dropped\ndropped\n1000 13\n"


def package(name, *lines):
    return "\n".join(
        [f"[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'", *lines, ""]
    )


# `steps` lies outside the workspace, as a crate from a registry does. `first` has a cold part with
# a destructor, through which one call panics.
FILES = {
    "app/Cargo.toml": package(
        "my-app", "[dependencies]", "steps.path = '../steps'", "one.path = 'one'", "[workspace]"
    ),
    "app/build.rs": 'fn main() { println!("cargo:rerun-if-changed=build.rs"); }',
    "app/one/Cargo.toml": package("one", "[lib]", "proc-macro = true"),
    "app/one/src/lib.rs": """
        use proc_macro::TokenStream;
        #[proc_macro] pub fn one(_: TokenStream) -> TokenStream { "1".parse().unwrap() }
    """,
    "app/src/main.rs": """
        use std::hint::black_box;
        fn main() {
            let mut x = one::one!();
            for _ in 0..1000 { x = steps::second(steps::first(steps::third(black_box(x)))); }
            std::panic::set_hook(Box::new(|_| {}));
            assert!(std::panic::catch_unwind(|| steps::first(black_box(5000))).is_err());
            if std::env::args().count() > 1 { steps::first(black_box(6000)); }
            println!("dropped\\n1000 {}", x % 1 + 13);
        }
    """,
    "steps/Cargo.toml": package("steps"),
    "steps/src/lib.rs": """
        use std::hint::black_box;
        struct Noisy;
        impl Drop for Noisy { fn drop(&mut self) { println!("dropped"); } }
        #[inline(never)] pub fn first(x: u64) -> u64 {
            if x == 6000 { let _noisy = Noisy; black_box(format!("rare {x}")); return 0; }
            if x == 5000 { let _noisy = Noisy; panic!("too large: {x}"); }
            black_box(x) * 3 % 1000
        }
        #[inline(never)] pub fn second(x: u64) -> u64 { (black_box(x) + 5) % 1000 }
        #[inline(never)] pub fn third(x: u64) -> u64 { black_box(x) * 7 % 1000 }
    """,
}


@pytest.fixture
def app(tmp_path):
    write(tmp_path / "my crates", FILES | {"app/linkorder.yaml": CONFIG})
    return tmp_path / "my crates/app"


def cargo(app, *words, **options):
    return run("cargo", *(words or ["build", "--release"]), cwd=app, **options).stderr


def steps_of(binary):
    found = (re.search(r"5steps\d+(first|second|third)[^.]*$", name) for name in layout(binary))
    return [step[1] for step in found if step]


def assert_ordered(app, folder="target/release"):
    assert steps_of(app / folder / "my-app") == RAN
    assert run(app / folder / "my-app").stdout == OUTPUT


def is_instrumented(binary):
    return "__llvm_prf" in run("readelf", "-SW", binary).stdout


def test_every_command_works_in_an_unmodified_package(app):
    (app / "linkorder.yaml").unlink()
    assert "my-app" in linkorder("init", cwd=app).stderr
    write(app, {"linkorder.yaml": CONFIG})
    said = linkorder("build", cwd=app).stderr
    assert "1 of 1 target ordered" in said and "rustc-workspace-wrapper" in said
    assert_ordered(app)

    assert '"steps::third"' in linkorder("report", "--min-match=100", "--json", cwd=app).stdout
    assert "my-app: " in linkorder("doctor", cwd=app).stdout
    linkorder("compare", "my-app", "--runs=3", cwd=app)
    assert_ordered(app)

    cargo(app)
    assert "restores the order" in linkorder("report", "--min-match=1", cwd=app, status=1).stderr
    profile = (app / "profiles/my-app.profile").read_bytes()
    write(app.parent, {"steps/Cargo.toml": package("steps").replace("1.0.0", "2.0.0")})
    assert "warning" not in linkorder("build", cwd=app).stderr
    assert_ordered(app)
    assert (app / "profiles/my-app.profile").read_bytes() == profile


def test_a_plain_build_keeps_the_users_linker_and_flags_and_shows_our_line(app, tmp_path):
    log = tmp_path / "links"
    write_script(tmp_path / "my-gcc", f'echo "$*" >>{log}; exec gcc "$@" -fuse-ld=bfd')
    linker = f"[target.'cfg(unix)']\nlinker = '{tmp_path}/my-gcc'\n"
    write(app, {".cargo/config.toml": OPT_IN + linker})
    flags = {"RUSTFLAGS": "-Clink-arg=-Wl,--defsym=users_symbol=0 -Csymbol-mangling-version=v0"}
    assert "linkorder: my-app: startup, " in cargo(app, env=flags)
    assert_ordered(app)
    assert "users_symbol" in run("nm", app / "target/release/my-app").stdout
    assert "GNU ld" in next((app / "target/.linkorder").glob("my-app-*/link.json")).read_text()
    for other in ("build_script_build", "libone"):
        assert sum(f"/{other}-" in line.partition(" -o ")[2] for line in log.open()) == 1

    assert "Compiling" not in cargo(app, env=flags)
    assert "linkorder" not in cargo(app, "build")
    assert "linkorder" not in cargo(app, "check", "--release")


def test_sccache_keeps_its_hits(app, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    env = {"RUSTC_WRAPPER": "sccache", "SCCACHE_DIR": str(tmp_path), "SCCACHE_SERVER_PORT": port}
    write(app, {".cargo/config.toml": OPT_IN})
    run("sccache", "--start-server", env=env)
    try:
        cargo(app, env=env)
        cargo(app, "clean")
        cargo(app, env=env)
        assert re.search(r"Cache hits +1\n", run("sccache", "--show-stats", env=env).stdout)
    finally:
        run("sccache", "--stop-server", env=env)
    assert_ordered(app)


def test_a_library_with_the_name_of_a_program_in_other_folders(tmp_path):
    files = {
        "Cargo.toml": package("tool", "[lib]", "crate-type = ['cdylib', 'rlib']"),
        "src/lib.rs": "".join(
            f'#[no_mangle] pub extern "C" fn {name}() -> u32 {{ {len(name) + number * 9} }}\n'
            for number, name in enumerate(sorted(RAN))
        ),
        "src/main.rs": "fn main() { tool::first(); }",
        "linkorder.yaml": "targets:\n  libtool: {algorithm: user, order: order, on_error: fail}\n",
        "order": "\n".join(RAN),
        ".cargo/config.toml": "[build]\nbuild-dir = 'intermediates'\ntarget-dir = 'out'\n",
    }
    write(tmp_path, files)
    cargo(tmp_path)
    linkorder("build", cwd=tmp_path)
    assert layout(tmp_path / "out/release/libtool.so", RAN) == RAN
    linkorder("report", "--min-match=100", cwd=tmp_path)


def test_a_member_that_cargo_leaves_out_by_default(tmp_path):
    files = {
        "Cargo.toml": package("root", "[workspace]", "members = ['member']"),
        "member/Cargo.toml": package("member"),
        "linkorder.yaml": CONFIG.replace("my-app", "member"),
    }
    write(tmp_path, files | dict.fromkeys(["src/main.rs", "member/src/main.rs"], "fn main() {}"))
    linkorder("build", "--target=member", "--", "--all-features", cwd=tmp_path)
    assert not (tmp_path / "target/release/root").exists()
    assert "1 of 1 target ordered" in linkorder("build", cwd=tmp_path).stderr
    assert (tmp_path / "target/release/root").exists()


def test_training_through_cargo_waits_until_the_build_has_ended(app):
    config = CONFIG.replace("{target}", "cargo run --release")
    write(app, {".cargo/config.toml": OPT_IN, "linkorder.yaml": config})
    assert "run `linkorder train`" in cargo(app)
    linkorder("build", cwd=app)
    assert_ordered(app)


def test_stages_reach_dependencies_but_not_the_builds_own_tools(app):
    stages = "    pgo: true\n    lto: true\n    blocks: true\n"
    train = '"./check {target}"'
    write(app, {".cargo/config.toml": OPT_IN})
    write(app, {"linkorder.yaml": CONFIG.replace('"{target}"', train) + stages})
    tools = "target/release/build/*/build-script-build target/release/deps/libone-*.so"
    write_script(
        app / "check", f'readelf -SW {tools} >>tools.txt; readelf -SW "$1" >>app.txt; "$1"'
    )
    assert "warning" not in linkorder("build", cwd=app).stderr
    assert "__llvm_prf" in (app / "app.txt").read_text()
    assert not re.search("__llvm_prf|bb_addr_map", (app / "tools.txt").read_text())

    binary = app / "target/release/my-app"

    def assert_optimised():
        assert not is_instrumented(binary)
        assert_ordered(app)
        assert any(re.search(r"5steps5first.*\.cold", name) for name in layout(binary))
        assert run(binary, "rare").stdout == f"dropped\n{OUTPUT}"
        # Without LTO, the standard library's archive would be among the link's inputs.
        assert "libstd-" not in next(app.glob("target/.linkorder/my-app-*/link.json")).read_text()

    assert_optimised()
    assert "Compiling" not in cargo(app)

    write(app.parent, {"steps/src/lib.rs": FILES["steps/src/lib.rs"] + "\n"})
    assert "building without lto" in cargo(app)
    assert "training" not in linkorder("build", cwd=app).stderr
    assert_optimised()


@pytest.mark.parametrize("opt_in", [OPT_IN, ""], ids=["opted in", "unmodified"])
def test_no_plain_build_is_instrumented_after_a_kill(app, opt_in):
    config = CONFIG.replace('"{target}"', "./kill") + "    pgo: true\n"
    write(app, {".cargo/config.toml": opt_in, "linkorder.yaml": config})
    write_script(app / "kill", 'kill -KILL "-$GROUP"')
    command = ["sh", "-c", 'GROUP=$$ exec "$@"', "sh", LINKORDER, "build"]
    killed = subprocess.run(command, cwd=app, start_new_session=True, capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert is_instrumented(app / "target/release/my-app")
    cargo(app, env=os.environ | {"LINKORDER_PLAIN": "1"})
    assert not is_instrumented(app / "target/release/my-app")
