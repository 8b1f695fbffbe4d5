"""Runs a program that Libtool has linked, as Libtool's wrapper script would.

Libtool links `app` as `.libs/app`, where it can't find the project's uninstalled libraries. Only
after the link does it write `app`, a script that names their folders and starts the real program.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.link.history import LastLink

_OUTPUT_FOLDER = ".libs"
_FOLDER_IN_WORD = re.compile(r"(?:^-L|^|,)((?!-)(?:[^,]*/)?\.libs)(?=/|$)")


def library_folders(links: Iterable[LastLink]) -> list[str]:
    """The folders in which these programs have to look for libraries, if Libtool linked them."""
    return [
        os.path.normpath(os.path.join(link.folder, folder))
        for link in links
        if Path(link.output).parent.name == _OUTPUT_FOLDER
        for word in link.command
        for folder in _FOLDER_IN_WORD.findall(word)
    ]


@contextmanager
def early_wrapper(output: Path) -> Iterator[None]:
    """While a program is trained by its link, a symbolic link stands for its missing wrapper."""
    wrapper = output.parent.parent / output.name
    is_program = ".so" not in output.suffixes
    if output.parent.name != _OUTPUT_FOLDER or not is_program or os.path.lexists(wrapper):
        yield
        return
    wrapper.symlink_to(output)
    try:
        yield
    finally:
        if wrapper.is_symlink():  # A `make` among the commands may have written the real one.
            wrapper.unlink()
