"""The report as one HTML page, which needs no other file and no network."""

import json
from collections.abc import Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from linkorder import __version__
from linkorder.profile.fit import STALE_BELOW
from linkorder.report import wording
from linkorder.report.model import REASONS, TargetReport
from linkorder.support.messages import printable

_SHOWN_CLUSTERS = 100


def render_html(reports: Sequence[TargetReport]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "size": wording.size,
        "percent": wording.percent,
        "printable": printable,
        "figures": wording.figures_of,
        "facts": wording.facts_of,
    }
    data = {"reasons": REASONS, "targets": [_data_of(report) for report in reports]}
    # A function's name could hold `</script>` or `<!--`. Without `<`, it can't affect the HTML.
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return environment.get_template("report.html").render(
        reports=reports,
        data=Markup(text),
        version=__version__,
        stale_below=STALE_BELOW,
        shown_clusters=_SHOWN_CLUSTERS,
    )


def _data_of(report: TargetReport) -> dict[str, Any]:
    """Returns the data for the page's script. To save space, cold functions have no symbol."""
    return {
        "layouts": [
            {"heat": layout.page_heat, "curve": layout.startup_curve}
            for layout in report.layouts.values()
        ],
        "functions": [
            (row.name, "", *row[2:7]) if row.status == "cold" else row for row in report.functions
        ],
    }
