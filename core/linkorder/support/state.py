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
    checked = {"version": version, "checksum": _checksum(fields), "fields": fields}
    write_atomically(path, json.dumps(checked))


def read_state(path: Path, version: str) -> dict[str, Any] | None:
    """The fields that were written. None if the file is missing, damaged or of another version."""
    try:
        content = json.loads(path.read_bytes())
    except FileNotFoundError:
        return None
    except (OSError, ValueError, RecursionError) as error:
        messages.detail(f"ignoring {path}: {error}")
        return None
    fields = content.get("fields") if isinstance(content, dict) else None
    if content != {"version": version, "checksum": _checksum(fields), "fields": fields}:
        messages.detail(f"ignoring {path}: it is damaged, or from another release")
        return None
    return fields


def _checksum(fields: object) -> int:
    return zlib.crc32(json.dumps(fields).encode())
