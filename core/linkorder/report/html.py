"""The report as one HTML page, which needs no other file and no network."""

import base64
import json
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from linkorder import __version__
from linkorder.report import wording
from linkorder.report.figures import harm_done
from linkorder.report.model import NOT_PLACED, REASONS, FunctionRow, TargetReport
from linkorder.support.messages import printable

_SHOWN_CLUSTERS = 100
_HEAT_COLOURS = 5


def render_html(reports: Sequence[TargetReport]) -> str:
    environment = Environment(
        loader=PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "number": "{:,}".format,
        "size": wording.size,
        "percent": wording.percent,
        "printable": printable,
        "with_code": _with_code,
        "figures": wording.figures_of,
        "facts": wording.facts_of,
        "unplaced": wording.count_unplaced,
        "harm_done": harm_done,
        "heat_scale": _heat_scale,
        "packed_data": _packed_data,
    }
    return environment.get_template("report.html").render(
        reports=reports, version=__version__, shown_clusters=_SHOWN_CLUSTERS
    )


def _with_code(message: str) -> Markup:
    """Returns a message as HTML, with what stands between backquotes shown as code."""
    parts = message.split("`")
    if len(parts) % 2 == 0:  # A linker quotes `like this', which leaves a backquote unpaired.
        parts = [message]
    return Markup().join(
        Markup("<code>{}</code>").format(part) if number % 2 else part
        for number, part in enumerate(parts)
    )


def _heat_scale(report: TargetReport) -> list[int]:
    """Returns the fewest executions that each colour of the heat map stands for: 1, 10, 100..."""
    hottest = max(row.executions for row in report.functions)
    factor = 2
    while factor**_HEAT_COLOURS <= hottest:
        factor = 4 if factor == 2 else 10 ** len(str(factor))
    return [factor**power for power in range(_HEAT_COLOURS) if factor**power <= hottest]


def _packed_data(report: TargetReport) -> str:
    """Returns what the page's scripts show, as compressed JSON in base64.

    A compiler has 30 MB of function names. They repeat so much that they pack into 3 MB.
    """
    layouts = [
        {
            "name": name,
            "pages": _in_hex(layout.page_addresses),
            "heat": layout.page_heat,
            "curve": layout.startup_curve,
        }
        for name, layout in report.layouts.items()
    ]
    data = {
        "layouts": layouts,
        "heat_scale": _heat_scale(report),
        "reasons": REASONS,
        "views": _views(report),
        "columns": _columns(report.functions),
    }
    text = json.dumps(data, separators=(",", ":"))
    return base64.b64encode(zlib.compress(text.encode())).decode()


def _columns(rows: Sequence[FunctionRow]) -> dict[str, Sequence[Any]]:
    """Returns the table column by column, which compresses better than row by row."""
    columns: dict[str, Sequence[Any]] = {}
    columns.update(zip(FunctionRow._fields, zip(*rows, strict=True), strict=True))
    # Most functions are cold, and their mangled names would make the page half as large again.
    columns["symbol"] = ["" if row.status == "cold" else row.symbol for row in rows]
    for name in ("address", "address_before"):
        columns[name] = _in_hex(columns[name])
    return columns


def _in_hex(addresses: Iterable[int | None]) -> list[str | None]:
    """JavaScript would round a 64-bit address that was written as a number."""
    return [None if address is None else hex(address) for address in addresses]


def _views(report: TargetReport) -> dict[str, dict[str, Any]]:
    """Returns the choices of the table's filter: for each, its label and the statuses it shows."""
    counts = Counter(row.status for row in report.functions)
    choices = [("all", "all functions", tuple(REASONS))]
    if wording.count_unplaced(report) is not None:
        choices.append(("unplaced", "ran but not placed", NOT_PLACED))
    choices += [(status, reason, (status,)) for status, reason in REASONS.items() if counts[status]]
    views = {}
    for name, label, statuses in choices:
        total = sum(counts[status] for status in statuses)
        views[name] = {"label": f"{label} ({total:,})", "statuses": statuses}
    return views
