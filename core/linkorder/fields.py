"""Declares a setting once, for validation, the JSON Schema and the reference page alike."""

from dataclasses import field
from typing import Any


def setting(
    default: Any, doc: str, *, minimum: float | None = None, maximum: float | None = None
) -> Any:
    """A field of a settings dataclass. Its type annotation says what the YAML may hold."""
    metadata = {"doc": doc, "minimum": minimum, "maximum": maximum}
    if isinstance(default, dict):
        return field(default_factory=dict, metadata=metadata)
    return field(default=default, metadata=metadata)
