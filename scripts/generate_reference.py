"""Rewrites the JSON Schema and the generated parts of docs/configuration.md from the code."""

import json
import re
from collections.abc import Iterable
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import Any

from linkorder import algorithms
from linkorder.config import Settings, load
from linkorder.config.schema import render_schema
from linkorder.config.value_types import type_of

DOCS = Path(__file__).resolve().parent.parent / "docs"

_GENERATED = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def generated_files() -> dict[Path, str]:
    parts = {"settings": _settings(Settings, "Key"), "options": _options(), "limits": _limits()}
    page = DOCS / "configuration.md"
    text = _GENERATED.sub(lambda at: at[1] + parts[at[2]] + at[3], page.read_text("utf-8"))
    return {page: text, DOCS / "linkorder.schema.json": render_schema()}


def _table(headings: list[str], rows: Iterable[list[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def _settings(settings: type, heading: str) -> str:
    rows = (
        [
            f"`{field.name}`",
            type_of(field).description,
            _default(field),
            field.metadata["doc"],
        ]
        for field in fields(settings)
    )
    return _table([heading, "Value", "Default", "Meaning"], rows)


def _options() -> str:
    parts = []
    for name in algorithms.BUILT_IN:
        algorithm = algorithms.load(name)
        aliases = "".join(f" or `{a}`" for a, own in algorithms.ALIASES.items() if own == name)
        parts.append(f"### `{name}`{aliases}\n\n{algorithm.summary}\n")
        if fields(algorithm.options):
            parts.append(_settings(algorithm.options, "Option"))
    return "\n".join(parts)


def _limits() -> str:
    rows = [
        ["The file's size", f"{load.MAX_BYTES >> 20} MiB"],
        ["Levels of nesting", f"{load.MAX_DEPTH}"],
        ["Values, with YAML aliases expanded", f"{load.MAX_VALUES:,}"],
    ]
    return _table(["What", "Limit"], rows)


def _default(field: "Field[Any]") -> str:
    if field.default in (MISSING, None, ()):
        return ""
    return "`{}`".format(json.dumps(field.default).strip('"').removesuffix(".0"))


if __name__ == "__main__":
    for path, content in generated_files().items():
        path.write_text(content, "utf-8")
