"""A program whose hot functions each start on a page of their own, linked through the launcher."""

import hashlib
import tempfile
from functools import cache
from pathlib import Path

from support import linkorder, run, write

HOT = [f"hot{number}" for number in range(20)]
TEMPLATE = "int shop::price<int, long>(int, long)"
MARKUP = "</script><img/src=x/onerror=document.title=1>&amp;[red]é<!--"
YAML = 'targets:\n  app:\n    algorithm: startup\n    train: "{target} input.txt"\n'


def source(hot=tuple(HOT)):
    functions = "".join(
        f"KEEP int {name}(int x) {{ return x * {number + 3} + 1; }}\n"
        f'KEEP void cold{number}() {{ asm(".skip 4096"); }}\n'
        for number, name in enumerate(hot)
    )
    calls = "".join(f"  x = {name}(x);\n" for name in reversed(hot))
    return f"""
#include <stdio.h>
#define KEEP extern "C" __attribute__((noipa))
{functions}
namespace shop {{
template <class A, class B> __attribute__((noipa)) int price(A a, B b) {{ return a + b; }}
}}
KEEP __attribute__((section(".pinned"))) int pinned(int x) {{ return x + 5; }}
KEEP __attribute__((section(".text.shared"))) int driver(int x) {{ return x + 6; }}
KEEP __attribute__((section(".text.shared"))) int passenger(int x) {{ return x + 7; }}
KEEP int markup(int x) {{ return x + 8; }}
int main(int argc, char **) {{
  int x = markup(driver(pinned(shop::price(argc, 2L))));
{calls}  printf("%d\\n", x);
}}
"""


@cache
def _object(text, markup):
    with tempfile.TemporaryDirectory() as name:
        write(Path(name), {"app.cpp": text})
        run("g++", "-O2", "-fwrapv", "-ffunction-sections", "-c", "app.cpp", cwd=name)
        run("objcopy", f"--redefine-sym=markup={markup}", "app.o", cwd=name)
        return Path(name, "app.o").read_bytes()


def compile_app(folder, hot=tuple(HOT), markup=MARKUP):
    (folder / "build").mkdir(parents=True, exist_ok=True)
    (folder / "build/app.o").write_bytes(_object(source(hot), markup))


def link_app(folder, *flags, options=()):
    command = ["gcc", "-fuse-ld=lld", *flags, "-o", "app", "app.o"]
    return linkorder("link", *options, "--", *command, cwd=folder / "build")


def make_project(folder, *flags, yaml=YAML):
    write(folder, {"linkorder.yaml": yaml})
    compile_app(folder)
    link_app(folder, *flags)
    return folder


def snapshot(folder):
    """What a build could notice of everything under `folder`."""
    return {path: path.is_file() and _identity(path) for path in folder.rglob("*")}


def _identity(path):
    return hashlib.sha256(path.read_bytes()).digest(), path.stat().st_mtime_ns, path.stat().st_ino
