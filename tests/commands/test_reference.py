"""The docs, the schema and the code say the same."""

import json
import random
import re
import runpy
import shlex
from dataclasses import fields

import pytest
import yaml
from jsonschema import Draft7Validator

from commands.small_project import YAML, compile_app, link_app
from linkorder import algorithms, api, cli
from linkorder.config import Settings, load_config
from linkorder.config.schema import config_schema
from linkorder.errors import ConfigError
from linkorder.recorder.placeholders import PLACEHOLDER
from support import ROOT, code_blocks, doc, linkorder, run, write

VALIDATOR = Draft7Validator(config_schema())
NUMBERS = [-1, 0, 1, 2, 0.5, 100, 101, 5000, 10**10]
VALUES = [
    *NUMBERS,
    *(None, True, "", "x", "Off", "WARN", "fail", "HFSort+", "C3", "hfsortt", "cdsort", {"a": 1}),
    *([], ["x", "y"], [["x", 1], "y"], [[]], [""], [["x", ""]], [[["x"]]], [{"a": 1}]),
]
# So that no rule between keys applies.
COMPANIONS = {
    "order": {"algorithm": "none"},
    "server": {"train": "x"},
    "ready": {"train": "x", "server": "x"},
}


def assert_agree(document, folder):
    path = folder / "linkorder.yaml"
    path.write_text(json.dumps(document))
    refusal = None
    try:
        load_config(path)
    except ConfigError as error:
        refusal = str(error)
    assert VALIDATOR.is_valid(document) == (not refusal), (document, refusal)
    return not refusal


def test_generated_files_are_current():
    script = runpy.run_path(str(ROOT / "scripts/generate_reference.py"))
    for path, text in script["generated_files"]().items():
        assert path.read_text("utf-8") == text, "run scripts/generate_reference.py"


def test_init_prints_a_valid_schema():
    printed = json.loads(linkorder("init", "--schema").stdout)
    Draft7Validator.check_schema(printed)
    assert printed == VALIDATOR.schema


@pytest.mark.parametrize("key", [field.name for field in fields(Settings)])
def test_schema_and_loader_agree_on_each_key(tmp_path, key):
    entries = (COMPANIONS.get(key, {}) | {key: value} for value in VALUES)
    verdicts = {assert_agree({"targets": {"app": entry}}, tmp_path) for entry in entries}
    assert verdicts == {True, False}


def test_schema_and_loader_agree_on_options_and_defaults(tmp_path):
    names = [name for name in algorithms.BUILT_IN if name != "user"]
    options = {name: [f.name for f in fields(algorithms.load(name).options)] for name in names}
    choose = random.Random(7).choice

    def settings(algorithm):
        keys = options[algorithm] * 4 + ["seed"]
        return choose([{}, {"algorithm": algorithm.upper()}]) | choose(
            [{}, {"options": {choose(keys): choose([*NUMBERS, "x", "yes"])}}]
        )

    verdicts = []
    for _ in range(400):
        name = choose(names)
        entry = settings(choose([name, choose(names)]))
        verdicts.append(
            assert_agree({"defaults": settings(name), "targets": {"a": entry}}, tmp_path)
        )
    assert 100 < sum(verdicts) < 300
    for document in [None, {}, [], {"target": {}}, {"targets": []}, {"targets": {"a": None}}]:
        assert_agree(document, tmp_path)


def test_the_yaml_in_docs_and_examples_is_valid(tmp_path):
    texts = [path.read_text() for path in ROOT.glob("examples/*/linkorder.yaml")]
    for text in texts + code_blocks("configuration.md", "yaml"):
        assert assert_agree(yaml.safe_load(text), tmp_path)


def test_every_placeholder_is_documented():
    page = doc("configuration.md")
    documented = re.findall(r"^\| `(\{.*\})` \|", page, re.MULTILINE)
    assert all(map(PLACEHOLDER.fullmatch, documented))
    assert len(set(documented)) == PLACEHOLDER.pattern.count("|") + 1


def help_of(command, capsys):
    """Its usage, and its examples."""
    with pytest.raises(SystemExit):
        cli.main([command, "--help"])
    return capsys.readouterr().out.split("examples:")


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_option_is_documented(command, capsys):
    introduction, *sections = doc("commands.md").split("\n## ")
    [section] = [text for text in sections if text.startswith(f"{command}\n")]
    option = re.compile(r"(?<![-\w])-[-\w]+")
    documented = set(option.findall(introduction + section))
    lines = re.findall(r"^  (-\S.*?)(?:  |$)", help_of(command, capsys)[0], re.MULTILINE)
    assert lines
    assert [line for line in lines if documented.isdisjoint(option.findall(line))] == []


@pytest.mark.parametrize("command", cli.COMMANDS)
def test_every_example_in_the_help_parses(command, capsys):
    examples = re.findall(r"linkorder (.*?)(?: -- | > |$)", help_of(command, capsys)[1], re.M)
    assert examples
    for words in map(shlex.split, examples):
        assert words[0] == command and cli._parser(words).parse_args(words).run


@pytest.fixture
def in_a_built_project(tmp_path, monkeypatch):
    write(tmp_path, {"linkorder.yaml": YAML, "unseen.txt": ""})
    compile_app(tmp_path, markup="markup")
    link_app(tmp_path)
    monkeypatch.chdir(tmp_path)


@pytest.mark.usefixtures("in_a_built_project")
def test_the_examples_of_the_api_run(tmp_path, capsys):
    for block in code_blocks("api.md", "python"):
        exec(block, {})
    printed = capsys.readouterr().out
    assert re.search(r"hot pages: 2\d -> [1-4]\n", printed) and "problems: []" in printed
    assert re.search(r"recommended: (startup|hfsort|none)\n", printed)
    assert "hot7\n" in (tmp_path / "app.order").read_text()


@pytest.mark.usefixtures("in_a_built_project")
def test_the_example_of_the_commands_runs():
    example = code_blocks("commands.md", "sh")[-1]
    assert "Recommended" in run("sh", "-ec", example.replace(" -- ", " --runs 3 -- ")).stdout


def test_the_api_raises_its_own_error(tmp_path):
    with pytest.raises(api.LinkOrderError, match="lost"):
        api.report_binary(tmp_path / "lost", tmp_path / "profile")
    with pytest.raises(api.LinkOrderError, match="seed: must be at least 0"):
        api.order("app", "profile", algorithm="Random", options={"seed": -1})
