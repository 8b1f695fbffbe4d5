"""The page, used in a real browser as a person would use it."""

import re
from dataclasses import replace

import pytest
from browser import open_browser

from commands.small_project import HOT, MARKUP, TEMPLATE, YAML, compile_app, link_app, make_project
from linkorder import api
from support import addresses, linkorder, symbols, write

ROW = "[...e.cells].map((cell) => (cell.querySelector('summary') ?? cell).textContent)"
LONG_NAME = "ui::Widget<" + "std::vector<int>, " * 40 + "int>::paint()"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return make_project(tmp_path_factory.mktemp("page"))


@pytest.fixture(scope="module")
def report(project):
    return api.report(project / "build")[0]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("browser")) as browser:
        browser.resize(1280)
        yield browser


@pytest.fixture
def show(browser, tmp_path):
    def show(*reports):
        (tmp_path / "page.html").write_text(api.render_html(reports), "utf-8")
        browser.open((tmp_path / "page.html").as_uri())

    return show


@pytest.fixture(scope="module")
def awkward_reports(project, report, tmp_path_factory):
    """A stale profile, an unordered target, several clusters, and an order that does harm."""
    stale = make_project(tmp_path_factory.mktemp("stale"))
    compile_app(stale, tuple([f"new{n}" for n in range(6)] + HOT[6:]))
    link_app(stale)

    unordered = tmp_path_factory.mktemp("unordered")
    write(unordered, {"linkorder.yaml": "targets: {app: }"})
    compile_app(unordered)
    link_app(unordered)

    clustered = tmp_path_factory.mktemp("clustered")
    calls = "".join(f"hot{n} hot{n + 1} {100 - n}\n" for n in range(0, 20, 2))
    write(clustered, {"profiles/app.profile": calls})
    make_project(clustered, yaml=YAML.replace("startup", "hfsort"))

    scatter = tmp_path_factory.mktemp("worse") / "scatter"
    scatter.write_text("".join(f"hot{n}\ncold{n}\n" for n in range(20)))
    worse = api.report_binary(report.binary, project / "profiles/app.profile", order=scatter)
    return [api.report(folder / "build")[0] for folder in (stale, unordered, clustered)] + [worse]


def rows(browser, article="#target-0"):
    return browser.each(f"{article} .functions tbody tr", ROW)


def is_in_view(browser, selector):
    [top] = browser.each(selector, "e.getBoundingClientRect().top")
    return 0 <= top < browser.evaluate("innerHeight")


def test_the_page_needs_nothing_else(project, tmp_path):
    linkorder("report", "-o", tmp_path / "new/app.html", cwd=project)
    text = (tmp_path / "new/app.html").read_text("utf-8")
    assert not re.search(r"https?:|url\(|@import|<link|<script[^>]* src", text)
    for heading in ("heat map", "start-up curve", "call distances", "hot code", "per window"):
        assert heading in text


def test_names_stay_text(browser, show, report):
    warned = replace(report.profile, warnings=[f"`{MARKUP}` {MARKUP}"])
    broken = api.TargetReport(MARKUP, "", problem=MARKUP + "\udcff\nundefined `f'")
    show(replace(report, target=MARKUP, profile=warned), broken)
    browser.type_into("input", "onerror")
    assert [row[:2] for row in rows(browser)] == [[MARKUP, "placed"]]
    assert browser.evaluate("document.title").startswith(MARKUP)
    assert browser.each("h1", "e.textContent") == [MARKUP, MARKUP]
    notices = browser.each(".warning", "e.textContent")
    assert notices == [f"{MARKUP} {MARKUP}", MARKUP + "\\udcff\nundefined `f'"]
    assert not browser.evaluate("document.images.length")


def test_a_large_program_makes_a_small_page_that_can_be_searched(browser, show, report, tmp_path):
    kernel = 0xFFFFFFFF81000001  # Too many digits for a JavaScript number.
    many = [
        api.FunctionRow(LONG_NAME[:200] + f"<{n}>", "", "", "cold", n, 0, kernel + 2 * n)
        for n in range(50_000)
    ]
    show(replace(report, functions=report.functions + many))
    assert (tmp_path / "page.html").stat().st_size < 25 * len(many)
    assert len(rows(browser)) == 50
    browser.click(".more")
    assert len(rows(browser)) == 100
    browser.click("[value=size]")
    largest = [many[-1].name, "not in the profile", "49,999", "", hex(many[-1].address), ""]
    assert rows(browser)[0] == largest
    browser.type_into("input", "widget <49999>")
    assert rows(browser) == [largest]
    browser.type_into("input", "SHOP long")
    assert [row[0] for row in rows(browser)] == [TEMPLATE]


def test_the_counts_lead_to_the_functions_that_were_not_placed(browser, show, awkward_reports):
    show(awkward_reports[0])
    browser.type_into("input", "cold")
    [count] = browser.each(".facts [data-view=unplaced]", "e.textContent")
    browser.click(".facts [data-view=unplaced]")
    outcomes = {row[0]: row[1] for row in rows(browser)}
    assert len(outcomes) == int(count) and is_in_view(browser, ".functions")
    assert outcomes["pinned"] == "its section or a linker script fixes its place"
    assert outcomes["hot0"] == "in the profile, but not in the program"
    assert "placed" not in outcomes.values()
    browser.click(".facts [data-view=gone]")
    assert sorted(row[0] for row in rows(browser)) == HOT[:6]


def test_back_restores_the_filters_and_the_rows_together(browser, show, report):
    def seen():
        return browser.each("input, select", "e.value"), rows(browser)

    show(report)
    browser.type_into("input", "hot1")
    searched = seen()
    assert searched[0] == ["hot1", "all"] and len(searched[1]) == 11
    browser.click("[data-view=unplaced]")
    unplaced = seen()
    assert unplaced[0] == ["", "unplaced"]
    browser.open("about:blank")
    browser.back()
    assert seen() == unplaced
    browser.back()
    assert seen() == searched


def test_the_keyboard_opens_a_full_name(browser, show, report):
    long = api.FunctionRow(LONG_NAME, "_Zlong", "", "placed", 1, 1 << 40, 4096)
    show(replace(report, functions=[long, *report.functions]))
    is_cut = "e.scrollWidth > e.clientWidth"
    assert browser.each(".functions summary", is_cut)[0]
    browser.evaluate("document.querySelector('[value=cluster]').focus()")
    browser.press("Tab")
    browser.press("Enter")
    assert browser.each(".functions [open] summary", is_cut) == [False]
    assert "_Zlong" in browser.each(".functions [open]", "e.innerText")[0]


def test_the_heat_map_shows_the_hot_pages_and_follows_the_colour_scheme(browser, show, report):
    pixels = "e.getContext('2d').getImageData(0, 0, e.width, e.height).data"
    warm = f"{pixels}.filter((red, at, all) => at % 4 === 0 && red > all[at + 2] + 50).length"
    cold = f"{pixels}.filter((red, at, all) => at % 4 === 0 && red < all[at + 2])[0]"
    show(report)
    for scheme in ("dark", "light"):
        browser.set_scheme(scheme)
        before, after = browser.each("canvas", warm)
        assert before * report.after.hot_pages == after * report.before.hot_pages > 0
        assert (browser.each("canvas", cold)[1] > 128) == (scheme == "light")


def test_a_page_of_the_heat_map_names_its_address_and_functions(browser, show, report):
    def assert_tooltip_is_true():
        [heading, *functions] = browser.each("#tooltip:not([hidden]) p", "e.firstChild.textContent")
        first, last = (int(address, 16) for address in heading.split(" to "))
        here = {s.name for s in symbols(report.binary) if first - s.size < s.address <= last}
        assert functions and {name.split(" (")[0] for name in functions} <= here
        return first

    show(report)
    browser.point_at("figure + figure canvas", across=0.6, down=0.1)
    page = assert_tooltip_is_true()
    browser.click("figure + figure canvas")
    browser.point_at("figure + figure canvas", across=0.6, down=0.1)
    browser.press("ArrowRight")
    assert assert_tooltip_is_true() == page + 4096
    browser.point_at("h1")
    assert browser.each("#tooltip", "e.hidden") == [True]


def test_a_point_of_the_curve_names_its_function(browser, show, report):
    show(report)
    before, after = browser.each("polyline", "e.points[e.points.length - 1].y")
    assert before < after  # Fewer pages lie further down.
    assert {"functions called so far", "pages touched so far"} < set(
        browser.each(".curve text", "e.textContent")
    )
    browser.point_at(".curve", across=0.6)
    heading, name, _, after = browser.each("#tooltip p", "e.innerText")
    assert name in HOT and f"after, at {addresses(report.binary)[name]:#x}" in after
    called = [row.symbol for row in sorted(report.functions, key=lambda f: f.first_call or 999)]
    assert heading.startswith(f"{called.index(name) + 1} functions called")
    assert [symbol for symbol in called if symbol in HOT] == HOT[::-1]


def test_bad_news_is_shown_as_such(browser, show, awkward_reports):
    show(*awkward_reports)
    stale, unordered, clustered, worse = browser.each("article", "e.innerText")
    assert "75% stale" in stale and "75% of app.profile still matches" in stale
    assert "not ordered" in unordered and "Hot pages" not in unordered
    assert "stale" not in clustered and "per window" not in clustered
    assert re.search(r"Hot pages\s+\d+ \+\d+%", worse)
    assert "made the layout worse" in browser.each("#target-3 .warning", "e.textContent")[0]
    assert browser.each("#target-3 .big span", "e.className")[0] == "trend-1"
    overview = browser.each(".overview tbody tr", ROW)
    assert overview[0][2] == "75%" and overview[1] == ["app", "not ordered"]


def test_each_cluster_starts_at_its_first_function(browser, show, awkward_reports):
    show(awkward_reports[2])
    clusters = browser.each(".clusters tbody tr", ROW)
    linked = addresses(awkward_reports[2].binary)
    assert {row[1] for row in clusters} == {hex(linked[name]) for name in HOT[::2]}
    members = [row for row in rows(browser) if row[5] == clusters[3][0]]
    assert len(members) == int(clusters[3][3]) == 2


def test_targets_link_to_each_other(browser, show, awkward_reports):
    show(*awkward_reports)
    browser.click(".overview [href='#target-2']")
    assert is_in_view(browser, "#target-2 h1") and not is_in_view(browser, "#target-3 h1")
    browser.click("#target-2 [rel=next]")
    assert is_in_view(browser, "#target-3 h1")
    browser.click("#target-3 [href='#top']")
    assert is_in_view(browser, ".overview")


def test_every_figure_fits_on_one_line_inside_its_card(browser, show, awkward_reports):
    stale = awkward_reports[0]
    long = api.FunctionRow(LONG_NAME, "", "", "fixed", 123_456, 123_456_789, 0x7FFF1234, 1234, 1)
    show(replace(stale, target="x" * 80, functions=[long, *stale.functions]), *awkward_reports)
    browser.each("details", "e.open = true")
    right = "getBoundingClientRect().right"
    sticks_out = f"e.{right} > e.closest('section').{right}"
    for width in (375, 800, 880, 1280):
        browser.resize(width)
        assert browser.evaluate("document.documentElement.scrollWidth") <= width
        assert not any(browser.each("section :is(td, th, canvas, svg, select)", sticks_out))
        heights = browser.each(".functions td[data-label] > span", "e.offsetHeight")
        assert 0 < min(heights) <= max(heights) < 24


def test_a_binary_alone_has_one_layout(browser, show, report, tmp_path):
    (tmp_path / "list").write_text("main\n")
    show(api.report_binary(report.binary, tmp_path / "list"))
    [text] = browser.each("article", "e.innerText")
    assert len(browser.each("canvas", "1")) == 1 and "The profile has no calls" in text
    assert "ran but not placed" not in text
