"""Cargo. Build scripts compile the sample's C. Libraries are in Rust, or they'd export nothing."""

from pathlib import Path

OUTPUT_FOLDER = "release"
COMPILES_C = False

OPT_IN = '[build]\nrustc-workspace-wrapper = "rustc.linkorder"\n'
BUILD_SCRIPT = r"""
use std::{env, process::Command};
fn main() {
    let out = env::var("OUT_DIR").unwrap();
    let steps = format!(
        r#"$CC $CFLAGS -ffunction-sections -fPIC -xc -c ../SOURCE -o "{out}/NAME.o" &&
           ar rc "{out}/libc_NAME.a" "{out}/NAME.o""#
    );
    assert!(Command::new("sh").args(["-c", &steps]).status().unwrap().success());
    println!("cargo:rerun-if-changed=../SOURCE");
    println!("cargo:rustc-link-search={out}");
    println!("cargo:rustc-link-search={out}/../../../deps");
    println!("cargo:rustc-link-lib=static:+whole-archive=c_NAME");
    for flag in env::var("LDFLAGS").unwrap_or_default().split_whitespace().chain(FLAGS) {
        println!("cargo:rustc-link-arg={flag}");
    }
}
"""
FUNCTION = """
#[no_mangle] #[inline(never)]
pub extern "C" fn {prefix}_{n}(x: i32) -> i32 {{ (x * {factor} + {n}) % 1000 }}
"""
PREFIXES = {"shapes": "shape", "plugin": "plug"}


def project_files(targets, opted_in):
    files = {
        "Cargo.toml": f"[workspace]\nresolver = '2'\nmembers = {[one.name for one in targets]}\n"
    }
    if opted_in:
        files[".cargo/config.toml"] = OPT_IN
    for target in targets:
        name = target.name
        manifest = f"[package]\nname = '{name}'\nversion = '1.0.0'\nedition = '2021'\n"
        manifest += "[dependencies]\n"
        manifest += "".join(f"{other} = {{ path = '../{other}' }}\n" for other in target.links)
        if name in PREFIXES:
            manifest += (
                "[lib]\ncrate-type = ['cdylib', 'rlib']\n"  # Cargo orders only linkable ones.
            )
            functions = (
                FUNCTION.format(prefix=PREFIXES[name], n=n, factor=2 * n + 3) for n in range(8)
            )
            files[f"{name}/src/lib.rs"] = "".join(functions)
        else:
            files |= _crate_of_c(target)
        files[f"{name}/Cargo.toml"] = manifest
    return files


def _crate_of_c(target):
    flags = ["-Wl,--no-gc-sections", "-Wl,-rpath,$ORIGIN"]
    flags += [f"-l{other}" for other in target.links if other in PREFIXES]
    script = BUILD_SCRIPT.replace("SOURCE", target.sources[0]).replace("NAME", target.name)
    script = script.replace("(FLAGS)", f"({flags})".replace("'", '"'))
    code = "".join(f"extern crate {other};\n" for other in target.links if other not in PREFIXES)
    root = {"src/main.rs": f"#![no_main]\n{code}"} if target.kind == "executable" else {}
    files = {"build.rs": script, **(root or {"src/lib.rs": code})}
    return {str(Path(target.name, path)): text for path, text in files.items()}


def is_copy(path):
    return path.parent.name == "deps"


def arguments(site):
    return []


def configure(site, *extra, **run):
    pass


def build(site, target=None, **run):
    if target == "linkorder-train":  # Cargo has no targets of ours.
        return site.run("linkorder", "train", "-B", site.build, **run)
    return site.run("cargo", "build", "--release", "-j2", f"--target-dir={site.build}", **run)


def install(site, prefix):
    site.run("cargo", "install", "--path=app", f"--root={prefix}", f"--target-dir={site.build}")


def clean(site):
    site.run("cargo", "clean", f"--target-dir={site.build}")
