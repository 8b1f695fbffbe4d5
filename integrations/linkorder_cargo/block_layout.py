"""Gives rustc the block layouts of the functions that are still as they were counted.

`linkorder.blocks.ageing` explains why a crate has to be compiled twice for that. The first compile
goes to another folder, since Cargo starts on the crate's dependents as soon as it sees metadata.
"""

import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.blocks.address_map import read_address_map
from linkorder.blocks.ageing import has_functions
from linkorder.blocks.flags import layout_named_in
from linkorder.blocks.layout_file import save_compiler_list
from linkorder.blocks.matching import Definition, definitions_of, matching_orders
from linkorder.program.objects import read_objects
from linkorder_cargo.invocation import Invocation


@contextmanager
def current_layout(command: list[str], flags: list[str]) -> Iterator[list[str]]:
    """Yields `flags`, with a list of the crate's unchanged functions in place of the layout."""
    layout = layout_named_in(flags)
    unlisted = [flag for flag in flags if not layout_named_in([flag])]
    orders = None
    if layout and has_functions(layout):
        orders = matching_orders(layout, _trial_compile([*command, *unlisted]))
    if not (layout and orders):
        yield unlisted
        return
    listed = str(save_compiler_list(layout, orders))
    with tempfile.TemporaryDirectory() as folder:
        if len(listed.split()) > 1:  # rustc splits LLVM's options at spaces.
            listed = shutil.copy(listed, folder)
        yield [flag.replace(str(layout), listed) for flag in flags]


def _trial_compile(command: list[str]) -> list[Definition]:
    """The crate's functions. There are none if it fails, and the real compile will say why."""
    out_dir = Invocation(command).out_dir
    with tempfile.TemporaryDirectory(dir=out_dir) as folder:
        trial = [folder if word == str(out_dir) else word for word in command]
        subprocess.run([*trial, "-Cstrip=none"], capture_output=True, close_fds=False)
        outputs = [path for path in Path(folder).iterdir() if path.suffix in ("", ".so", ".rlib")]
        objects = (elf for path in outputs if path.is_file() for elf in read_objects(str(path)))
        return definitions_of(function for elf in objects for function in read_address_map(elf))
