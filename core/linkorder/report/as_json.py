"""The report as JSON, for other programs to read."""

import json
from collections.abc import Sequence
from typing import Any

from linkorder import __version__
from linkorder.report.model import REASONS, TargetReport

REPORT_VERSION = 1
"""Raise this when a field is removed or changes its meaning."""


def render_json(reports: Sequence[TargetReport]) -> str:
    targets = list(map(_target, reports))
    document = {"version": REPORT_VERSION, "linkorder": __version__, "targets": targets}
    return json.dumps(document, default=vars) + "\n"


def _target(report: TargetReport) -> dict[str, Any]:
    """Cold functions are left out: a large program has a hundred thousand of them."""
    return vars(report) | {
        "clusters": [row._asdict() for row in report.clusters],
        "functions": [
            row._asdict() | {"reason": REASONS[row.status]}
            for row in report.functions
            if row.status != "cold"
        ],
    }
