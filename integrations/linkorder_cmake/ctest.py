"""Lists a project's tests, by asking CTest."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from linkorder.build.adapter import Test
from linkorder.support.tools import run_tool

# A test with one of these doesn't run by itself, or doesn't do what users do.
_UNSUITABLE = ("DISABLED", "WILL_FAIL", "DEPENDS", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP")
_IGNORING_STATUS = ("PASS_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION", "SKIP_RETURN_CODE")


def list_tests(build: Path, configuration: str, outputs: Iterable[Path]) -> list[Test]:
    """`outputs` are the files of the linked targets, which haven't been built."""
    # CTest leaves out the command of a test whose program doesn't exist.
    for output in outputs:
        if output.is_relative_to(build.parent):
            output.parent.mkdir(parents=True, exist_ok=True)
            if not output.is_symlink():
                output.touch(0o755)
    chosen = ["-C", configuration] if configuration else []
    listing = run_tool(["ctest", "--show-only=json-v1", *chosen], folder=build, capture=True)
    tests = []
    for test in json.loads(listing)["tests"]:
        properties = {entry["name"]: entry["value"] for entry in test.get("properties", ())}
        if "command" in test and not any(map(properties.get, _UNSUITABLE)):
            folder = Path(properties.get("WORKING_DIRECTORY", build))
            may_fail = any(name in properties for name in _IGNORING_STATUS)
            tests.append(Test(tuple(test["command"]), folder, _environment(properties), may_fail))
    return tests


def _environment(properties: dict[str, Any]) -> dict[str, str]:
    variables = {}
    for assignment in properties.get("ENVIRONMENT", ()):
        name, _, value = assignment.partition("=")
        variables[name] = value
    for modification in properties.get("ENVIRONMENT_MODIFICATION", ()):
        name, _, change = modification.partition("=")
        operation, _, value = change.partition(":")
        old = variables.pop(name, "")
        separator = {"path": ":", "cmake": ";"}.get(operation.partition("_")[0], "") if old else ""
        if operation.endswith("append"):
            variables[name] = old + separator + value
        elif operation.endswith("prepend"):
            variables[name] = value + separator + old
        elif operation == "set":
            variables[name] = value
    return variables
