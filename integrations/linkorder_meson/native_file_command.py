"""Write a Meson native file that orders an unmodified project, and print its path.

It is for builds that another program runs, such as `pip wheel`. CC and CXX choose the compilers.
"""

import argparse
import os
import shlex
from pathlib import Path

from linkorder.build.platforms import this_platform
from linkorder.build.rules import (
    NOT_ELF,
    SELF_COMMAND,
    write_if_changed,
    write_script,
)
from linkorder.build.stages.assignment import COMPILE_FLAGS
from linkorder.config import find_config, load_config
from linkorder.errors import UsageError
from linkorder.link.history import STATE_FOLDER, create_state_root
from linkorder.support import messages
from linkorder_meson.manifest import FILE_NAME, MARK

EXAMPLES = """
  pip wheel . -Csetup-args=--native-file="$(linkorder meson-native-file)"
"""

_COMPILERS = {"c": ("CC", "cc"), "cpp": ("CXX", "c++")}

# A native file's `c_args` and `c_link_args` would displace the user's CFLAGS and LDFLAGS, so it
# names this script as the compiler. The script starts Python only for a link, and only once
# build.ninja exists, which leaves out Meson's own checks. If the project has opted in, build.ninja
# starts with our mark and has launchers already.
_SCRIPT = """\
set -f
default={default}
compiler=${{{variable}:-$default}}
for word; do
  case $word in
    *.s | *.S | *.sx) exec $compiler "$@" ;;
    -c | @*.o.rsp) compiles=yes ;;
  esac
done
[ "${{compiles-}}" ] && exec $compiler "$@" {flags}
[ -f {manifest} ] && read -r line <{manifest} && [ "${{line#{mark}}}" = "$line" ] &&
  exec {launcher} -- $compiler "$@"
exec $compiler "$@"\
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--config", type=Path, metavar="FILE", help="default: the nearest linkorder.yaml")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="FOLDER",
        help=f"where to write it and its scripts; default: {STATE_FOLDER} beside the YAML",
    )


def run(arguments: argparse.Namespace) -> int:
    config = load_config(arguments.config or find_config(Path.cwd())).path
    folder = Path(os.path.abspath(arguments.output or config.parent / STATE_FOLDER))
    if any(character in str(folder) for character in "'\n"):
        raise UsageError(f"a native file can't name {folder}; choose another folder with -o")
    create_state_root(folder)
    lines = ["[binaries]\n"]
    if not this_platform().elf:
        messages.say(NOT_ELF)
    else:
        for language, (variable, default) in _COMPILERS.items():
            script = folder / f"linkorder-{language}"
            write_script(script, _script(config, variable, default))
            lines.append(f"{language} = ['{script}']\n")
    path = folder / "linkorder.ini"
    write_if_changed(path, "".join(lines))
    print(path)
    return 0


def _script(config: Path, variable: str, default: str) -> str:
    python, *launch = SELF_COMMAND
    return _SCRIPT.format(
        variable=variable,
        default=shlex.quote(os.environ.get(variable) or default),
        flags=shlex.join(COMPILE_FLAGS),
        manifest=FILE_NAME,
        mark=shlex.quote(MARK),
        # pip isolates a build through PYTHONPATH, which would hide the packages that we need.
        launcher=shlex.join([python, "-E", *launch, "meson-link", f"--config={config}"]),
    )
