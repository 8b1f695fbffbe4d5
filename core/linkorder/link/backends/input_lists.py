"""Linker scripts that only add inputs, such as `INPUT("a.o" "b.o")` or `GROUP(libx.a)`."""

import os
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from linkorder.support.files import decode

_NAME = re.compile(r'(?s)/\*.*?\*/|"(?P<quoted>[^"]*)"|(?P<bare>[^\s(),;"]+)')


def listed_inputs(script: str, traced: Collection[str]) -> dict[str, str]:
    """The real path of each file that the script names.

    Linkers differ in whether they look beside the script first, so the `traced` files decide.
    """
    read = set(map(os.path.realpath, traced))
    paths = {}
    for match in _NAME.finditer(decode(Path(script).read_bytes())):
        if name := match["quoted"] or match["bare"]:
            places = map(os.path.realpath, (os.path.join(os.path.dirname(script), name), name))
            if path := next(filter(read.__contains__, places), None):
                paths[name] = path
    return paths


def with_inputs_replaced(script: str, listed: Mapping[str, str], copies: Mapping[str, str]) -> str:
    """The text for a script in another folder, which names the copies in place of the originals."""

    def replace(match: re.Match[str]) -> str:
        name = match["quoted"] or match["bare"]
        if name not in listed:
            return match[0]
        if listed[name] in copies:
            return f'"{copies[listed[name]]}"'
        is_beside_script = os.path.realpath(name) != listed[name]
        return f'"{os.path.join(os.path.dirname(script), name)}"' if is_beside_script else match[0]

    return _NAME.sub(replace, decode(Path(script).read_bytes()))
