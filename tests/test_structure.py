"""The rules of docs/architecture.md."""

import ast
import re
from graphlib import TopologicalSorter

from support import ROOT

CORE = ROOT / "core/linkorder"

# A part may import from its own layer and from earlier ones, but never in a circle.
LAYERS = [
    "__version__ errors fields support",
    "elf profile.model link.history",
    "program algorithms",
    "profile config",
    "ordering blocks recorder link.status",
    "link",
    "blocks.ageing blocks.launch link.launcher link.replay",
    "build report compare doctor",
    "api cli __main__ launch",
]
LEVELS = {name: level for level, layer in enumerate(LAYERS) for name in layer.split()}


def component(parts):
    return ".".join(parts[:2]) if ".".join(parts[:2]) in LEVELS else parts[0]


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path}: imports are absolute"
            yield from (f"{node.module}.{alias.name}".split(".") for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)


def test_imports_run_one_way():
    edges = {
        (component(path.relative_to(CORE).with_suffix("").parts), component(imported[1:]))
        for path in CORE.rglob("*.py")
        for imported in imports_of(path)
        if imported[0] == "linkorder"
    }
    assert ("cli", "link") in edges
    assert [(a, b) for a, b in edges if LEVELS[a] < LEVELS[b]] == []
    graph = {part: {b for a, b in edges if a == part != b} for part in LEVELS}
    TopologicalSorter(graph).prepare()  # It raises on a circle.


def test_core_names_no_build_system():
    names = re.compile(r"cargo|cmake|meson|scons|ninja", re.IGNORECASE)
    assert [path for path in CORE.rglob("*.py") if names.search(path.read_text())] == []


def test_links_between_documents_lead_somewhere():
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]:
        for target, heading in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), f"{page.name} links to {target}"
            if heading:
                titles = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles]
                assert heading in anchors, f"{page.name} links to {target}#{heading}"
