"""`linkorder.yaml`: what it means, and what its mistakes are told."""

import sys
from pathlib import Path

import pytest

from linkorder.config import find_config, load_config
from linkorder.errors import ConfigError
from linkorder.support.variant import Variant

SAMPLE = """\
defaults:
  algorithm: random
  options: {seed: 010}
targets:
  "plugin_*":
    algorithm: cdsort
  plugin_é:
    train:
      - "{target} --input 'my data.txt'"
    profile:
      - é/app.profile
    timeout: 1e-3
    pgo: off
    on_error: fail
"""


@pytest.fixture(autouse=True, params=["with libyaml", "without libyaml"])
def loader(request, monkeypatch):
    if request.param == "without libyaml":
        module = sys.modules[load_config.__module__]
        monkeypatch.setattr(module, "_LOADER", module._PythonLoader)


def load(folder, content):
    path = folder / "linkorder.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path)


def test_values_mean_what_they_look_like(tmp_path):
    settings = load(tmp_path, SAMPLE).settings_for("plugin_é")
    assert (settings.algorithm, settings.options) == ("random", {"seed": 10})
    assert settings.train == (("{target}", "--input", "my data.txt"),)
    assert settings.profile == (tmp_path / "é/app.profile",)
    assert (settings.timeout, settings.pgo, settings.on_error) == (0.001, False, "fail")


def test_globs_and_defaults(tmp_path):
    config = load(tmp_path, SAMPLE)
    settings = config.settings_for("plugin_x")
    assert (settings.algorithm, settings.options) == ("cdsort", {})
    assert settings.profile == (tmp_path / "profiles/plugin_x.profile",)
    assert config.settings_for("app") is None


def test_an_unmatched_entry_gets_the_nearest_name(tmp_path):
    assert load(tmp_path, SAMPLE).unmatched_entries(["plugin_e"]) == [
        "linkorder.yaml: 'plugin_é' matches no target; did you mean 'plugin_e'?"
    ]


AS_SAVED = {
    "bom": "\ufeff" + SAMPLE,
    "crlf": SAMPLE.replace("\n", "\r\n"),
    "utf-16": SAMPLE.encode("utf-16"),
    "blank lines": SAMPLE.replace("\n", "\n\n  \n"),
    "tabs after keys": SAMPLE.replace(": ", ":\t"),
    "trailing tabs": SAMPLE.replace("\n", "\t\n"),
    "letter case": SAMPLE.replace("cdsort", "CDSort").replace("fail", "Fail").replace("off", "OFF"),
    "one string for a list": SAMPLE.replace("\n      -", ""),
    "quoted numbers": SAMPLE.replace("010", '"10"'),
    "document marks": f"---\n{SAMPLE}...\n",
}


@pytest.mark.parametrize("content", AS_SAVED.values(), ids=AS_SAVED)
def test_as_people_save_it(tmp_path, content):
    assert load(tmp_path, content) == load(tmp_path, SAMPLE)


def test_quotes_in_a_command_work_as_in_a_shell(tmp_path):
    config = load(tmp_path, "targets:\n  a:\n    train: app --say=\"it's so\" \\' '|' 'a > b'\n")
    assert config.targets["a"].train == (("app", "--say=it's so", "'", "|", "a > b"),)


def test_anchors_share_settings(tmp_path):
    config = load(tmp_path, "targets:\n  a: &x {algorithm: C3, pgo: yes}\n  b: {<<: *x, pgo: no}\n")
    assert (config.targets["b"].algorithm, config.targets["b"].pgo) == ("hfsort", False)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("algoritm: auto", "3: targets.app: unknown key 'algoritm'; did you mean 'algorithm'?"),
        ("pgo: true|pgo: false", "4: targets.app: the key 'pgo' is repeated"),
        ("algorithm: cdsrt", "3: targets.app.algorithm: unknown algorithm 'cdsrt'; did you mean"),
        ("algorithm: [a, b]", "3: targets.app.algorithm: expected one value, not a list"),
        ("algorithm: random|options:|  sead: 1", "5: targets.app.options: unknown key 'sead'; did"),
        ("algorithm: random|options: {seed: 1.5}", "4: targets.app.options.seed: expected a whole"),
        ("pgo: maybe", "3: targets.app.pgo: expected true or false, not 'maybe'"),
        ("timeout: 0", "3: targets.app.timeout: must be at least"),
        ("timeout: .nan", "3: targets.app.timeout: expected a number"),
        ("timeout: 1,5", "3: targets.app.timeout: expected a number, not '1,5'"),
        ("on_error: stop", "3: targets.app.on_error: expected warn or fail"),
        ("train: {target}", "3: targets.app.train: expected text; quote a value"),
        ("train: {target} -x", "quote a value that starts with '{'"),
        ("train: a 'b", "3: targets.app.train: can't split the command"),
        ("train: a > b", "3: targets.app.train: no shell runs"),
        ("algorithm: user", "3: targets.app: the user algorithm needs `order: FILE`"),
        ("env: {A=1}", "3: targets.app.env.A=1: a name can't be empty or hold '='"),
        ("order: x", "3: targets.app: `order` needs `algorithm: user`"),
        ("pgo: true|\ttrain: x", "; YAML is indented with spaces, not tabs"),
    ],
)
def test_a_mistake_names_file_line_and_key(tmp_path, lines, message):
    text = "targets:\n  app:\n" + "".join(f"    {line}\n" for line in lines.split("|"))
    with pytest.raises(ConfigError) as caught:
        load(tmp_path, text.replace("    \t", "\t"))
    assert str(caught.value).startswith(f"{tmp_path}/linkorder.yaml:")
    assert message in str(caught.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("target:\n  app: {}\n", "yaml:1: unknown key 'target'; did you mean 'targets'"),
        ("algorithm: auto\n", "yaml:1: algorithm: this key belongs under `defaults:`"),
        ("targets: [app]\n", "yaml:1: targets: expected `key: value` pairs"),
        ("targets:\n  café:\n".encode("cp1252"), "yaml:2: .*; save it as UTF-8"),
        ("defaults:\n  algorithm:\xa0auto\n", "yaml:2: .* it has a no-break space"),
        ("targets:\n\xa0\xa0app:\n", "yaml:2: .* it has a no-break space"),
        ("defaults:\n  pgo:\xa0no\n  timeout: 1\n", "yaml:3: .* it has a no-break space"),
        ("```yaml\ntargets:\n```\n", "yaml:1: .*; remove the Markdown fence"),
        ("defaults:\n  algorithm:\n", "yaml:2: defaults.algorithm: the value is missing"),
        ("targets:\n  a: &a {<<: *a}\n", "refers to its own mapping"),
        ("#" * (1 << 21), "larger than the limit of 1 MiB"),
        ("- " * 100_000, "nested deeper than the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_a_wrong_file(tmp_path, content, message):
    with pytest.raises(ConfigError, match=message):
        load(tmp_path, content)


def test_nested_merges_dont_multiply_the_work(tmp_path):
    levels = "".join(f"  t{n}: &t{n} {{<<: [*t{n - 1}, *t{n - 1}]}}\n" for n in range(1, 60))
    with pytest.raises(ConfigError, match="aliases expand it past the limit"):
        load(tmp_path, "targets:\n  t0: &t0 {pgo: true}\n" + levels)


def test_the_search_doesnt_pass_through_the_working_folder(tmp_path, monkeypatch):
    for name in ("here", "other"):
        (tmp_path / name).mkdir()
    load(tmp_path / "here", "")
    monkeypatch.chdir(tmp_path / "here")
    with pytest.raises(ConfigError, match="other or above"):
        find_config(Path("../other"))


def test_the_nearest_file_above_is_found(tmp_path):
    load(tmp_path, "")
    assert find_config(tmp_path / "build/sub") == tmp_path / "linkorder.yaml"


@pytest.mark.parametrize(
    ("listed", "covered"),
    [
        ("", ["default", "Release", "RelWithDebInfo", "debugoptimized", "RelWithDebug"]),
        ("configurations: [release, DEBUG]", ["Release", "Debug"]),
        ("defaults: {configurations: Release}", ["Release"]),
        ("configurations: []", []),
    ],
)
def test_which_configurations_are_ordered(tmp_path, listed, covered):
    settings = load(tmp_path, f"{listed}\ntargets: {{app: }}").settings_for("app")
    names = ["default", "Release", "Debug", "DebugAsan", "RelWithDebInfo", "debugoptimized"]
    assert list(filter(settings.covers, [*names, "RelWithDebug"])) == covered


def test_placeholders_count_only_in_the_profile_setting(tmp_path):
    folder = tmp_path / "{config}"
    folder.mkdir()
    config = load(folder, "targets: {app: {profile: '{arch}/{config}.profile'}}")
    settings = config.settings_for("app", Variant("Release", "riscv64"))
    assert settings.profile == (folder / "riscv64/Release.profile",)
