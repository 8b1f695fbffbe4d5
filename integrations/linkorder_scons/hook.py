"""Applies linkorder.yaml once SCons has read every script, and so knows every target.

By then a project has also finished setting its link commands, so the launcher stays in front.
"""

import functools
import hashlib
import json
import os
import re
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SCons.Action  # type: ignore[import-untyped]
import SCons.Defaults  # type: ignore[import-untyped]
import SCons.Errors  # type: ignore[import-untyped]
import SCons.Node.Python  # type: ignore[import-untyped]
import SCons.Script  # type: ignore[import-untyped]

from linkorder_scons import graph
from linkorder_scons.graph import Link, Node
from linkorder_scons.protocol import DESCRIBE_VARIABLE, DRIVEN_VARIABLE, LIST_VARIABLE

CHOICE_VARIABLE = "LINKORDER"
# SCons gives its commands an almost empty environment. The launcher needs these of the user's.
_PASSED_ON = re.compile(r"LINKORDER_\w+|HOME|PYTHONPATH|TMPDIR|XDG_CACHE_HOME|NO_COLOR")


@dataclass(frozen=True)
class Choice:
    """What `generate` asked for."""

    config_option: str
    cross: bool = False


@dataclass(frozen=True)
class Everywhere:
    """What `linkorder build` asks for. It overrides the project."""

    command: Sequence[str]
    build: str
    choice: Choice


_everywhere: list[Everywhere] = []


def enable_everywhere(command: Sequence[str], build: str, config: str) -> None:
    _everywhere[:] = [Everywhere(command, build, Choice(f"--config={config}"))]
    install()


@functools.cache
def install() -> None:
    """SCons has no hook between reading and building, so its build step is wrapped."""
    build_targets = SCons.Script.Main._build_targets
    apply_once = functools.cache(_apply)  # `--interactive` builds many times.

    def apply_and_build(fs: Any, options: Any, *rest: Any) -> Any:
        if not options.clean:
            apply_once(fs)
        return build_targets(fs, options, *rest)

    SCons.Script.Main._build_targets = apply_and_build


def _apply(fs: Any) -> None:
    files = list(graph.built_files(fs))
    links = graph.find_links(files)
    if path := os.environ.get(LIST_VARIABLE):
        _answer(path, {link.name: link.kind for link in links})

    groups: dict[Choice, list[Link]] = {}
    for link in links:
        if choice := _choice_for(link):
            groups.setdefault(choice, []).append(link)
    if _everywhere and not groups:  # The entries still have to be reported.
        groups[_everywhere[0].choice] = []
    archives = graph.find_archives(files)
    plans = [(group, _ask(fs, choice, group, archives)) for choice, group in groups.items()]
    if path := os.environ.get(DESCRIBE_VARIABLE):
        opted_in = any(CHOICE_VARIABLE in link.node.get_build_env() for link in links)
        _answer(path, _describe(files, [plan for _, plan in plans]) | {"opted_in": opted_in})
    for group, plan in plans:
        _follow(plan, group)
    if plans:
        _add_train_target(fs, plans)


def _choice_for(link: Link) -> Choice | None:
    own: Choice | None = link.node.get_build_env().get(CHOICE_VARIABLE)
    if _everywhere:
        return Choice(_everywhere[0].choice.config_option, bool(own and own.cross))
    return own


def _ask(fs: Any, choice: Choice, links: list[Link], archives: list[str]) -> dict[str, Any]:
    if _everywhere:
        command, build = _everywhere[0].command, _everywhere[0].build
    else:
        from linkorder.build.rules import SELF_COMMAND

        command, build = SELF_COMMAND, fs.Top.abspath
    question = {
        "archives": archives,
        "links": [
            {
                "name": link.name,
                "output": link.node.abspath,
                "linker": graph.expand(link.node, f"${link.linker_variable}"),
                "flags": graph.expand(link.node, f"${link.linker_variable}FLAGS"),
                "path": _search_path(link.node),
            }
            for link in links
        ],
    }
    options = [f"--build={build}", choice.config_option, *["--cross"] * choice.cross]
    sys.stdout.flush()
    result = subprocess.run(
        [*command, "scons-plan", *options],
        input=json.dumps(question).encode(),
        stdout=subprocess.PIPE,
    )
    if result.returncode != 0:
        raise SCons.Errors.StopError("linkorder can't be enabled; its message is above.")
    plan: dict[str, Any] = json.loads(result.stdout)
    return plan


def _follow(plan: dict[str, Any], links: list[Link]) -> None:
    """The plan has one target, or None, for each link."""
    pairs = [(link, target) for link, target in zip(links, plan["targets"], strict=True) if target]
    flags: dict[Node, list[str]] = {}
    for purpose in ("ordered", "pgo"):
        for node in graph.compiles_inside(link for link, target in pairs if target[purpose]):
            flags.setdefault(node, []).extend(plan["compile"][purpose])
    for node, words in flags.items():
        _append(node, "_CCCOMCOM", words)
    for link in links:
        _append(link.node, f"{link.linker_variable}FLAGS", plan["link"])
    for link, target in pairs:
        _launch(link, target, plan)


def _append(node: Node, variable: str, words: list[str]) -> None:
    if words:
        ours = graph.literal_words(node, "_LINKORDER_FLAGS", words)
        own = node.get_build_env().get(variable, "")
        graph.override(node, _LINKORDER_OWN=own, **{variable: f"$_LINKORDER_OWN {ours}"})


def _launch(link: Link, target: dict[str, Any], plan: dict[str, Any]) -> None:
    node, env = link.node, link.node.get_build_env()
    # `$(` and `$)` keep the path out of the signature, so that other checkouts share a cache.
    launcher = f"$( {graph.literal_words(node, '_LINKORDER_LAUNCHER', [target['script']])} $)"
    command = graph.with_launcher(link, env[link.variable], launcher)
    if command is None:
        problem = f"{link.name}: not ordered: ${link.variable} has no command that uses $SOURCES"
        if target["on_error"] == "fail":
            raise SCons.Errors.StopError(f"linkorder: {problem}.")
        print(f"linkorder: warning: {problem}", file=sys.stderr)
        return
    passed = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
    environment = {**passed, **env["ENV"], "PATH": _search_path(node)}
    graph.override(node, ENV=environment, **{link.variable: command})

    inputs = [node.fs.File(path) for path in target["inputs"]]
    stamp = _Stamp(target["stamp"], [file.abspath for file in inputs if not file.has_builder()])
    env.Depends(node, [stamp.node, *(file for file in inputs if file.has_builder())])
    node.attributes.linkorder_stamp = stamp if target["untrained"] else None
    node.get_executor().add_post_action(_AFTER_LINK)

    # A cache hit runs no launcher: nothing would be trained, or noted for training to find.
    training = DRIVEN_VARIABLE in os.environ or plan["train"]["name"] in SCons.Script.BUILD_TARGETS
    if training or target["untrained"]:
        node.set_nocache()
    if training and not target["recorded"]:
        node.set_always_build()


class _Stamp:
    """Stands for our version and the content of a link's inputs, which may be missing."""

    def __init__(self, version: str, paths: list[str]) -> None:
        self._version, self._paths = version, paths
        self.node = SCons.Node.Python.Value(self._digest(), name="linkorder settings")

    def refresh(self) -> None:
        self.node.get_ninfo().csig = self._digest()

    def _digest(self) -> str:
        digest = hashlib.sha256(self._version.encode())
        for path in map(Path, self._paths):
            digest.update(hashlib.sha256(path.read_bytes() if path.is_file() else b"").digest())
        return digest.hexdigest()


def _after_link(target: list[Node], source: list[Node], env: Any) -> None:
    """A link that trained has used its new profile, and needn't be repeated for it."""
    if stamp := target[0].attributes.linkorder_stamp:
        stamp.refresh()


_AFTER_LINK = SCons.Action.Action(_after_link, None)


def _add_train_target(fs: Any, plans: list[tuple[list[Link], dict[str, Any]]]) -> None:
    train = plans[0][1]["train"]
    needed = [
        link.node
        for links, plan in plans
        for link, target in zip(links, plan["targets"], strict=True)
        if target and target["in_training"]
    ]
    # A train command may run any program of the build, by its path.
    everything = [link.node for links, _ in plans for link in links]
    needed += SCons.Script.DEFAULT_TARGETS or everything

    def run(target: list[Node], source: list[Node], env: Any) -> int:
        sys.stdout.flush()
        return subprocess.call(train["command"]) if any(plan["elf"] for _, plan in plans) else 0

    env = SCons.Defaults.DefaultEnvironment(tools=[])
    env.AlwaysBuild(env.Alias(train["name"], needed, SCons.Action.Action(run, "Training")))


def _describe(files: list[Node], plans: list[dict[str, Any]]) -> dict[str, Any]:
    compilers, flags = set(), set()
    if any(plan["wants_pgo"] for plan in plans):
        for node in files:
            if language := graph.language_of(node):
                shared = "SH" * bool(getattr(node.attributes, "shared", False))
                compiler = "CC" if language == "C" else "CXX"
                compilers.add(tuple(graph.expand(node, f"${shared}{compiler}")))
                flags.update(graph.expand(node, f"${shared}{language}FLAGS ${shared}CCFLAGS"))
    return {
        "compilers": sorted(compilers),
        "flags": sorted(flags),
        "cross": any(plan["cross"] for plan in plans),
        "elf": all(plan["elf"] for plan in plans),
    }


def _answer(path: str, answer: object) -> None:
    """The adapter wanted this, and no build."""
    Path(path).write_text(json.dumps(answer))
    sys.exit(0)


def _search_path(node: Node) -> str:
    """The project's PATH, then the user's for the programs that `train` commands run."""
    own = node.get_build_env()["ENV"].get("PATH", [])
    folders = [own] if isinstance(own, str) else list(map(str, own))
    return os.pathsep.join([*folders, *os.get_exec_path()])
