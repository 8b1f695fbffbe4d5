"""Profiles of Rust programs outlive the hashes in their symbols."""

import pytest

from support import linkorder, run, write

SOURCE = """
use std::hint::black_box;
trait Shape { fn area(&self) -> u64; fn idle(&self) -> u64; }
struct Square<T>(T);
mod shapes {
    impl<T: Copy + Into<u64>> super::Shape for super::Square<T> {
        #[inline(never)] fn area(&self) -> u64 { super::black_box(self.0.into()) * 5 }
        #[inline(never)] fn idle(&self) -> u64 { super::black_box(self.0.into()) * 7 }
    }
}
impl<T> Square<T> { #[inline(never)] fn corners(&self) -> u64 { black_box(4) } }
#[inline(never)] fn plain(x: u64) -> u64 { black_box(x) + 11 }
#[inline(never)] fn unused(x: u64) -> u64 { black_box(x) + 13 }
#[inline(never)] fn widen<T: Into<u64>>(x: T) -> u64 { black_box(x).into() * 17 }
#[inline(never)] fn apply<F: Fn(&u8) -> u64 + ?Sized>(f: &F) -> u64 { black_box(f(&1)) + 1 }
fn main() {
    let square = Square(black_box(3u8));
    let closure: &dyn Fn(&u8) -> u64 = black_box(&|x| black_box(*x as u64) * 19);
    let mut sum = plain(1) + square.area() + square.corners() + widen(2u8) + apply(closure);
    if std::env::args().count() > 5 { sum += unused(sum) + square.idle() + widen(3u32); }
    println!("{sum}");
}
"""
RAN = ["plain", "::area", "::corners", "widen", "apply", "main::{"]
# Stable rustc accepts `legacy` only as its default, which a later release will change.
MANGLINGS = {
    "legacy": ["-Zunstable-options", "-Csymbol-mangling-version=legacy"],
    "v0": ["-Csymbol-mangling-version=v0"],
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Each mangling in two versions, and recordings of the first."""
    folder = tmp_path_factory.mktemp("rust")
    write(folder, {"demo.rs": SOURCE})
    for mangling, flags in MANGLINGS.items():
        for version in "12":
            words = ["-O", f"-Cmetadata={version}", "-Cstrip=debuginfo", "-o", mangling + version]
            run("rustc", *flags, *words, "demo.rs", cwd=folder, env={"RUSTC_BOOTSTRAP": "1"})
        old = f"./{mangling}1"
        linkorder("record", "--binary", old, "-o", f"{mangling}.profile", "--", old, cwd=folder)
    return folder


def ordered(folder, profile, binary):
    """The demangled names of the program's own functions in the order."""
    words = ["--algorithm", "exec-count", "--profile", profile, binary]
    result = linkorder("order", *words, cwd=folder)
    assert result.stderr == ""
    names = run("c++filt", "--no-verbose", *result.stdout.split()).stdout.splitlines()
    own = [name for name in names if "demo" in name]
    assert all(any(word in name for name in own) for word in RAN), own
    assert not any("unused" in name or "idle" in name for name in own)
    return own


@pytest.mark.parametrize("after", MANGLINGS)
@pytest.mark.parametrize("before", MANGLINGS)
def test_another_version_or_mangling(folder, before, after):
    instances = [n for n in ordered(folder, f"{before}.profile", f"{after}2") if "widen" in n]
    if before == after == "v0":
        assert instances == ["demo::widen::<u8>"]
    else:
        assert len(instances) == 2


def test_the_very_build_that_ran_tells_legacy_instances_apart(folder):
    assert ordered(folder, "legacy.profile", "legacy1").count("demo::widen") == 1


@pytest.mark.parametrize("mangling", MANGLINGS)
def test_names_that_callgrind_demangled(folder, mangling):
    tool = ["valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=out"]
    run(*tool, f"./{mangling}1", cwd=folder)
    ordered(folder, "out", f"{mangling}2")


def test_the_standard_library_doesnt_make_another_program_fit(folder):
    write(folder, {"other.rs": 'fn main() { println!("{}", std::env::args().count()); }'})
    run("rustc", "-O", "other.rs", cwd=folder)
    said = linkorder("order", "--profile", "v0.profile", "other", cwd=folder, status=1).stderr
    assert "seems to be of another program" in said
