"""JSON files in which linkorder remembers things that it can work out again.

Each carries a checksum. A file that is damaged in any way reads as missing, so its user makes it
again, and needn't check the fields one by one.
"""

import json
import zlib
from pathlib import Path
from typing import Any

from linkorder.support import messages
from linkorder.support.files import write_atomically


def write_state(path: Path, version: str, fields: dict[str, Any]) -> None:
    """`version` names the format, and has to change whenever the meaning of the fields does."""
    write_atomically(path, _with_checksum(json.dumps(fields).encode(), version))


def read_state(path: Path, version: str) -> dict[str, Any] | None:
    """The fields that were written. None if the file is missing, damaged or of another version."""
    try:
        content = path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        messages.detail(f"ignoring {path}: {error}")
        return None
    encoded = content.partition(b"\n")[2].removesuffix(b"}")
    if content != _with_checksum(encoded, version):
        messages.detail(f"ignoring {path}: it is damaged, or from another release")
        return None
    fields: dict[str, Any] = json.loads(encoded)
    return fields


def _with_checksum(fields: bytes, version: str) -> bytes:
    """The fields start a new line, so that they can be checked without being parsed."""
    header = f'{{"version": "{version}", "checksum": {zlib.crc32(fields)}, "fields":\n'
    return header.encode() + fields + b"}"
