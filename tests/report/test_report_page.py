"""The page, in a real browser."""

import html
import json
import os
import re
from dataclasses import replace

import pytest

from commands.small_project import MARKUP, TEMPLATE, make_project
from linkorder import api
from support import linkorder, run

CHROMIUM = [
    *("chromium", "--headless", "--disable-gpu", "--disable-quic", "--no-first-run"),
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
# Uses the page as a person would, and leaves what it saw in place of the page.
VISITOR = """<script>
const seen = [...document.querySelectorAll("article")].map((article) => {
  const all = (selector) => [...article.querySelectorAll(selector)];
  const rows = () => all(".functions tbody tr").map((r) => [...r.cells].map((c) => c.textContent));
  const set = (selector, value, event) => {
    all(selector)[0].value = value;
    all(selector)[0].dispatchEvent(new Event(event));
    return rows();
  };
  const result = { text: article.innerText };
  if (!all("canvas").length) return result;
  result.warm = all("canvas").map((canvas) => {
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    return data.filter((red, at) => at % 4 === 0 && red > data[at + 2] + 50).length;
  });
  result.curves = all("polyline").map((line) => line.points[line.points.length - 1].y);
  result.first = rows().length;
  all(".more")[0].click();
  result.more = rows().length;
  for (const words of ["SHOP long", "onerror", "Widget<149999>"]) {
    result[words] = set("input", words, "input");
  }
  set("input", "", "input");
  all("th button").find((button) => button.textContent === "size").click();
  result.largest = rows()[0];
  result.fixed = set("select", "fixed", "change");
  return result;
});
const page = { seen, title: document.title, images: document.images.length };
page.overflows = document.documentElement.scrollWidth > innerWidth;
document.body.innerHTML = "<pre></pre>";
document.querySelector("pre").textContent = JSON.stringify(page);
</script>"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("page"))


def visit(text, folder):
    page = folder / "visited.html"
    page.write_text(text.replace("</body>", VISITOR + "</body>"), "utf-8")
    dom = run(
        *CHROMIUM, f"--user-data-dir={folder / 'browser'}", "--dump-dom", page.as_uri()
    ).stdout
    found = re.search("<body><pre>(.*)</pre>", dom, re.DOTALL)
    assert found, "a script failed"
    return json.loads(html.unescape(found[1]))


def test_the_page_needs_nothing_else(project, tmp_path):
    linkorder("report", "-o", tmp_path / "new/app.html", cwd=project)
    text = (tmp_path / "new/app.html").read_text("utf-8")
    assert not re.search(r"https?:|url\(|@import|<link|<script[^>]* src", text)
    for heading in ("heat map", "start-up curve", "call distances", "layout statistics", "fresh"):
        assert heading in text


def test_the_page_in_a_browser(project, tmp_path):
    [report] = api.report(project / "build")
    many = [
        api.FunctionRow(f"ui::Widget<{n}>::paint()", "", "", "cold", n, 0, n)
        for n in range(150_000)
    ]
    (tmp_path / "list").write_text("main\n")
    reports = [
        replace(report, target=MARKUP, functions=report.functions + many),
        api.TargetReport("broken", "", problem=MARKUP + "\udcff"),
        api.report_binary(project / "build/app", tmp_path / "list"),
    ]
    page = visit(api.render_html(reports), tmp_path)
    large, broken, listed = page["seen"]

    assert page["title"].startswith(MARKUP) and not page["images"] and not page["overflows"]
    assert large["text"].startswith(MARKUP) and MARKUP in broken["text"]
    assert [row[:2] for row in large["onerror"]] == [[MARKUP, "placed"]]

    before, after = large["warm"]
    assert before * report.after.hot_pages == after * report.before.hot_pages > 0
    assert large["curves"][0] < large["curves"][1]  # Fewer pages lie further down.

    assert (large["first"], large["more"]) == (50, 100)
    assert [row[0] for row in large["SHOP long"]] == [TEMPLATE]
    assert large["Widget<149999>"] == [large["largest"]]
    assert large["largest"][:3] == ["ui::Widget<149999>::paint()", "not in the profile", "149,999"]
    assert ["pinned", "its section or a linker script fixes its place"] in [
        row[:2] for row in large["fixed"]
    ]
    assert len(listed["warm"]) == 1 and "The profile has no calls" in listed["text"]
