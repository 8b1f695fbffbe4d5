"""Applies linkorder.yaml once SCons has read every script, and so knows every target.

By then a project has also finished setting its link commands, so the launcher stays in front.

SCons has no callback between reading and building. Instead, the changes are made when the build
first needs them: when it asks for our flags. It does so for every compile and link, and for an
empty alias that must be up to date before any link.
"""

import hashlib
import json
import os
import re
import subprocess
import sys
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import SCons.Errors  # type: ignore[import-untyped]
import SCons.Script  # type: ignore[import-untyped]

from linkorder_scons import commands, graph
from linkorder_scons.graph import Node
from linkorder_scons.protocol import DRIVEN_VARIABLE

TRAIN_ALIAS = "linkorder-train"
# SCons gives its commands an almost empty environment. The launcher needs these of the user's.
_PASSED_ON = re.compile(r"LINKORDER_\w+|HOME|PYTHONPATH|TMPDIR|XDG_CACHE_HOME|NO_COLOR")


@dataclass
class _Inputs:
    """What one link's order depends on."""

    version: str
    paths: list[str]
    build_writes_inputs: bool
    """The link trains its own profile, or another target makes one of the inputs."""
    _digest: str = ""

    def signature(self) -> str:
        """A digest of our version and of the contents of the YAML and the profiles.

        SCons asks before the link, and again afterwards for the value that it stores. So a link
        that has trained a profile, and used it, isn't repeated by the next build.
        """
        if self.build_writes_inputs or not self._digest:
            digest = hashlib.sha256(self.version.encode())
            for path in map(Path, self.paths):
                digest.update(hashlib.sha256(path.read_bytes() if path.is_file() else b"").digest())
            self._digest = digest.hexdigest()
        return self._digest


class Hook:
    """linkorder's part in one run of SCons."""

    def __init__(self, command: Sequence[str], build: str, override: str | None = None) -> None:
        """`command` runs linkorder. `override` is a YAML for all targets, opted in or not."""
        self._command, self._build, self._override = command, build, override
        self._lock = threading.RLock()
        self._is_applied = False
        self._error: Exception | None = None
        self._flags: dict[str, list[str]] = {}
        self._inputs: dict[str, _Inputs] = {}
        self._launchers: dict[tuple[str, str], str] = {}
        """By the name of the tool, and the key of the target."""
        self._train_alias: Node = None
        self._train_script = ""
        self.temporary: set[str] = set()
        """The files that are built with flags which must not ship."""

    def attach(self, env: Any) -> None:
        """Have the changes made before any target of `env`, or of its later clones, is built."""
        if self._override:  # everywhere.py sees to it.
            return
        self._add_flags(env)
        env.AppendUnique(
            PROGEMITTER=[self._emit], SHLIBEMITTER=[self._emit], LDMODULEEMITTER=[self._emit]
        )
        if self._train_alias is None:
            self.add_train_alias(env)
            # The action never runs. SCons only expands `varlist`, for the alias's signature.
            action = env.Action(
                lambda target, source, env: 0, None, varlist=[commands.FLAGS_VARIABLE]
            )
            self._ready = env.Alias("linkorder-ready", [], action)
            env.Requires([env.Dir("#"), self._train_alias], self._ready)

    def add_train_alias(self, env: Any) -> None:
        def train(target: list[Node], source: list[Node], env: Any) -> int:
            sys.stdout.flush()
            return subprocess.call([self._train_script]) if self._train_script else 0

        if self._train_alias is None:
            self._train_alias = env.Alias(TRAIN_ALIAS, [], env.Action(train, "Training"))
            env.AlwaysBuild(self._train_alias)

    def apply(self, env: Any) -> None:
        """Make the changes, unless they have been made. Several build threads may call this."""
        if SCons.Script.sconscript_reading or env.GetOption("clean"):
            return
        with self._lock:
            if not self._is_applied:
                self._is_applied = True
                try:
                    files = graph.built_files(env)
                    for answer in self._ask(files):
                        self._make_changes(env, answer, files)
                except SCons.Errors.StopError as error:
                    self._error = error  # Under --keep-going, no other target may go ahead.
            if self._error:
                raise self._error

    def _ask(self, files: dict[str, Node]) -> list[dict[str, Any]]:
        """The answer of `linkorder scons-rules` for each YAML that applies to these files."""
        nodes = {key: graph.describe(node) for key, node in files.items()}
        groups: dict[tuple[Any, Any], list[str]] = {}
        for key, fields in nodes.items():
            if self._override and "linker" in fields:
                groups.setdefault((self._override, None), []).append(key)
            elif declared := fields.get("declared"):
                groups.setdefault((declared["config"], declared["near"]), []).append(key)
        answers = []
        for (config, near), links in groups.items():
            question = [config, near, self._build, nodes, links]
            sys.stdout.flush()
            result = subprocess.run(
                [*self._command, "scons-rules"],
                input=json.dumps(question).encode(),
                stdout=subprocess.PIPE,
            )
            if result.returncode != 0:
                raise SCons.Errors.StopError("linkorder can't be enabled; its message is above.")
            answers.append(json.loads(result.stdout))
        return answers

    def _make_changes(self, env: Any, answer: dict[str, Any], files: dict[str, Node]) -> None:
        for key, flags in answer["flags"].items():
            self._flags[key] = flags
            self._add_flags(files[key].get_build_env())
            if graph.link_variable(files[key]):
                self._put_before(files[key], [])  # That also gives a custom command our flags.
        for key, words in answer["compile_launchers"].items():
            self._put_before(files[key], words)
        for key, target in answer["targets"].items():
            self._launch(files[key], target)
        # A train command may run any program of the build, by its path.
        defaults = SCons.Script.DEFAULT_TARGETS or [files[key] for key in answer["links"]]
        env.Depends(self._train_alias, [*defaults, *map(files.get, answer["training_needs"])])
        self._train_script = answer["train_script"] or self._train_script
        self.temporary.update(answer["temporary"])

    def _launch(self, node: Node, target: dict[str, Any]) -> None:
        if not self._put_before(node, [target["script"]]):
            variable = graph.link_variable(node)
            problem = (
                f"{target['name']}: not ordered: ${variable} has no command that uses $SOURCES"
            )
            if target["on_error"] == "fail":
                raise SCons.Errors.StopError(f"linkorder: {problem}.")
            print(f"linkorder: warning: {problem}", file=sys.stderr)
            return
        env = node.get_build_env()
        generated = [file for file in map(node.fs.File, target["inputs"]) if file.has_builder()]
        is_written = target["untrained"] or bool(generated)
        self._inputs[node.abspath] = _Inputs(target["version"], target["inputs"], is_written)
        self._add_flags(env)
        env.AppendUnique(SHELL_ENV_GENERATORS=[self._shell_environment])
        env.Depends(node, generated)

        # A cache hit runs no launcher, so it trains nothing and leaves no link history.
        is_training = DRIVEN_VARIABLE in os.environ or TRAIN_ALIAS in SCons.Script.BUILD_TARGETS
        if is_training or target["untrained"]:
            env.NoCache(node)
        if is_training and not target["has_history"]:
            env.AlwaysBuild(node)

    def _put_before(self, node: Node, words: list[str]) -> bool:
        """Puts `words` before the node's link or compile. False if its command has none."""

        def expand(target: Any, source: Any, env: Any, for_signature: bool) -> str:
            # Their paths stay out of the signature, so that other checkouts can share a cache.
            return "" if for_signature else self._launchers.get((tool, _key(target)), "")

        env, tool = node.get_build_env(), graph.tool_of(node)
        env[f"LINKORDER_BEFORE_{tool}"] = expand
        env[f"{tool}COM"], text = commands.add_launcher(
            env[f"{tool}COM"], f"LINKORDER_BEFORE_{tool}"
        )
        starts = [text, *graph.expand(node, f"${tool}")[:1]]
        if words and any(re.match(r"\w+=", start) for start in starts):
            words = [*words, "env"]  # The shell reads NAME=VALUE only at the start of a command.
        self._launchers[tool, node.abspath] = commands.quote(words)
        return bool(text)

    def _add_flags(self, env: Any) -> None:
        env[commands.FLAGS_VARIABLE] = self._expand_flags
        commands.add_flags_variable(env)

    # SCons calls the methods below.

    def _emit(self, target: list[Node], source: list[Node], env: Any) -> tuple[Any, Any]:
        if not target[0].name.startswith("conftest"):  # Configure builds these straight away.
            env.Requires(target, self._ready)
        return target, source

    def _expand_flags(self, target: Any, source: Any, env: Any, for_signature: bool) -> str:
        self.apply(env)
        key = _key(target)
        flags = commands.quote(self._flags.get(key, ()))
        if for_signature and key in self._inputs:
            return f"{flags} {self._inputs[key].signature()}"
        return flags

    def _shell_environment(self, env: Any, target: Any, source: Any, variables: Any) -> Any:
        if _key(target) not in self._inputs:
            return variables
        passed = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        return {**passed, **variables, "PATH": graph.search_path(target[0])}


def _key(targets: Any) -> str:
    return str(getattr(targets[0], "abspath", "")) if targets else ""


current: Hook | None = None
