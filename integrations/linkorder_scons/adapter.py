"""Drives SCons for `linkorder build` and `linkorder init`."""

import argparse
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Adapter, Inventory, Project, Test, Toolchain
from linkorder.build.graph import Graph, Node, keys_by_name, target_names
from linkorder.build.platforms import Platform, platform_of
from linkorder.build.rules import SELF_COMMAND, BuildRules, write_if_changed
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.support.tools import run_tool
from linkorder.support.variant import NO_CONFIGURATION, is_debug
from linkorder_scons.protocol import (
    DESCRIBE_VARIABLE,
    DRIVEN_VARIABLE,
    GOALS_VARIABLE,
    LIST_VARIABLE,
)

# Only this package is loaded: our other packages may not suit the Python that SCons runs on.
_SITE_INIT = """\
import sys
from importlib.util import module_from_spec, spec_from_file_location

import SCons.Script

spec = spec_from_file_location("linkorder_scons", {package!a})
sys.modules[spec.name] = module_from_spec(spec)
spec.loader.exec_module(sys.modules[spec.name])

from linkorder_scons import everywhere

everywhere.enable({command!a}, {build!a}, {config!a})
del everywhere, spec, module_from_spec, spec_from_file_location
{loading}
# SCons copies these globals over its own, which another site_init.py may have just changed.
globals().update(vars(SCons.Script))
"""


class SConsAdapter(Adapter):
    name = "SCons"
    project_files = ("SConstruct", "Sconstruct", "sconstruct", "SConstruct.py", "sconstruct.py")

    def __init__(self) -> None:
        self.commands = {"scons-rules": "linkorder_scons.rules_command"}

    def default_build(self, source: Path, arguments: tuple[str, ...]) -> Path:
        """The project decides where its outputs go. The build folder only holds our own files."""
        return source

    def configure(self, project: Project) -> Toolchain:
        found = _ask(project, DESCRIBE_VARIABLE, capture=False)
        linkers = [fields["linker"] for fields in found["nodes"].values() if "linker" in fields]
        rules, graph = BuildRules(project.config, project.build), read_graph(found["nodes"])
        rules.report_mistakes(graph)
        # One run of SCons may build several variants. The best one to train stands for the build.
        names = target_names(graph)
        chosen = [key for key, name in names.items() if rules.config.entry_for(name)] or names
        best = min(
            [graph[key].platform for key in chosen] or [Platform()],
            key=lambda one: _unsuitability(one, project.configuration),
        )
        return Toolchain(
            tuple(sorted(set(map(tuple, found["compilers"])))),
            tuple(sorted(set(found["flags"]))),
            best,
            link_flags=tuple(sorted({flag for _, flags, _ in linkers for flag in flags})),
            configurations=(best.variant.configuration,),
            targets=keys_by_name(graph),
        )

    def build(self, project: Project, environment: Mapping[str, str]) -> None:
        variables = {**environment, DRIVEN_VARIABLE: "1"}
        if project.is_partial:
            project = replace(project, arguments=(*project.arguments, *project.goals))
        else:
            variables[GOALS_VARIABLE] = json.dumps(project.goals)
        _run_scons(project, variables)

    def advice(self, project: Project) -> str | None:
        """SCons keeps no configuration, so a plain `scons` would undo the order."""
        nodes = json.loads(_answer_file(project).read_bytes())["nodes"]
        opted_in = any(fields.get("declared") for fields in nodes.values())
        if opted_in and project.build == project.source:
            return None
        option = f"--site-dir={os.path.relpath(_site_folder(project), project.source)}"
        return f"later builds and installs keep the order with `scons {shlex.quote(option)}`"

    def inventory(self, source: Path, scratch: Path, arguments: tuple[str, ...] = ()) -> Inventory:
        project = Project(source, scratch.resolve() / "build", scratch / "unused.yaml", arguments)
        answer = _ask(project, LIST_VARIABLE, capture=True)
        graph = read_graph(answer["nodes"])
        outputs = {key: Path(key) for key, node in graph.items() if node.is_linked}
        tests = [Test(**fields, folder=source) for fields in answer["tests"]]
        return Inventory(graph, project.build, outputs, tests)


def read_graph(nodes: dict[str, dict[str, Any]]) -> Graph:
    """The graph that `graph.describe` wrote inside SCons, with what `generate` has declared."""
    graph = {}
    for key, fields in nodes.items():
        platform = platform_of(*fields.pop("linker")) if "linker" in fields else Platform()
        declared, flags = fields.pop("declared", {}), fields.pop("compile_flags", ())
        platform = platform.in_configuration(declared.get("configuration") or _configuration(flags))
        if declared.get("cross") or platform.cross:
            platform = platform._replace(cross=True, emulator=tuple(declared.get("emulator", ())))
        graph[key] = Node(**fields, platform=platform)
    return graph


def _unsuitability(platform: Platform, wanted: str) -> tuple[bool, ...]:
    name = platform.variant.configuration
    return not platform.elf, name.lower() != wanted.lower(), not platform.can_run, is_debug(name)


def _configuration(flags: Sequence[str]) -> str:
    """SCons has no configurations, so the compile flags give one its name."""
    levels = [flag for flag in flags if flag.startswith("-O")]
    if levels:
        return "debug" if levels[-1] in ("-O0", "-Og") else "release"
    has_symbols = any(flag.startswith("-g") and flag != "-g0" for flag in flags)
    return "debug" if has_symbols else NO_CONFIGURATION


def _answer_file(project: Project) -> Path:
    return project.build / STATE_FOLDER / "scons-answer.json"


def _site_folder(project: Project) -> Path:
    return project.build / STATE_FOLDER / "site_scons"


def _ask(project: Project, variable: str, *, capture: bool) -> Any:
    answer = _answer_file(project)
    answer.unlink(missing_ok=True)
    _run_scons(project, {variable: str(answer)}, capture=capture)
    if not answer.is_file():
        raise LinkOrderError("SCons stopped before it had read the whole project")
    return json.loads(answer.read_bytes())


def _run_scons(project: Project, environment: Mapping[str, str], *, capture: bool = False) -> None:
    site = _site_folder(project)
    loading, arguments = _displaced_sites(project.arguments)
    script = _SITE_INIT.format(
        package=str(Path(__file__).with_name("__init__.py")),
        command=SELF_COMMAND,
        build=str(project.build),
        config=str(project.config),
        loading=loading,
    )
    write_if_changed(site / "site_init.py", script)
    run_tool(
        ["scons", f"--jobs={project.jobs}", f"--site-dir={site}", *arguments],
        folder=project.source,
        environment=environment,
        capture=capture,
    )


def _displaced_sites(arguments: tuple[str, ...]) -> tuple[str, list[str]]:
    """Returns code that loads the site folders which SCons would have, and the other arguments.

    SCons takes only one --site-dir, and loads no other site folder once it is given ours.
    """
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--site-dir")
    parser.add_argument("--no-site-dir", dest="site_dir", action="store_const", const="")
    options, _ = parser.parse_known_args(shlex.split(os.environ.get("SCONSFLAGS", "")))
    options, rest = parser.parse_known_args(arguments, options)
    if options.site_dir is None:
        return 'SCons.Script.Main._load_all_site_scons_dirs(".")', rest
    loading = f'SCons.Script.Main._load_site_scons_dir(".", {options.site_dir!a})'
    return loading if options.site_dir else "", rest


ADAPTER = SConsAdapter()
