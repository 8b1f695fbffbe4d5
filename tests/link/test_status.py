"""A target's status follows the binary on disk, whatever happened to it after the link."""

import json
import random
import shutil

import pytest
from linking import LINKERS, ORDER, SOURCES, compile_all, link, link_ordered, use, want_order

from linkorder import api
from linkorder.cli import main
from linkorder.link import launcher
from linkorder.link.history import read_history
from linkorder.link.status import REPLACED, status_of
from support import assert_placed, layout, linkorder, run, write

TRAINING = 'targets:\n  app:\n    algorithm: startup\n    train: "{target}"\n'


def ordered_app(folder, linker="bfd", *flags):
    objects = compile_all(folder, SOURCES)
    want_order(folder, ORDER)
    link_ordered(folder, linker, *objects, *flags)
    return objects


def status(folder):
    (last,) = read_history(folder)
    return status_of(last)


@pytest.mark.parametrize("linker", LINKERS)
def test_later_build_steps_leave_it_ordered_and_a_plain_link_does_not(tmp_path, linker):
    rpath = "-Wl,-rpath,/a/rather/long/path"
    objects = ordered_app(tmp_path, linker, rpath)
    app = tmp_path / "app"
    linked = app.read_bytes()
    write(tmp_path, {"edit.cmake": 'file(RPATH_SET FILE app NEW_RPATH "/b")'})
    for step in [
        "strip app",
        "llvm-strip --strip-sections app",
        "objcopy --add-gnu-debuglink=main.o app",
        "cmake -P edit.cmake",
        f"patchelf --set-rpath {'/longer' * 900} app",
    ]:
        app.write_bytes(linked)
        run(*step.split(), cwd=tmp_path)
        assert app.read_bytes() != linked
        assert status(tmp_path).ordered, step

    run("gcc", *use(linker), "-o", app, *objects, rpath, cwd=tmp_path)
    assert status(tmp_path).reason == REPLACED
    for content in (linked[:1500], linked[:20], b"", b"#!/bin/sh\n"):
        app.write_bytes(content)
        assert status(tmp_path).reason == REPLACED


def test_a_stripped_binary_still_gets_its_report(tmp_path):
    ordered_app(tmp_path)
    (before,) = api.report(tmp_path)
    run("strip", tmp_path / "app")
    assert api.report(tmp_path) == [before]
    assert before.ordered and not api.freshness_problems([before], 90)


def test_the_kept_symbols_hold_no_debug_information(tmp_path):
    write(tmp_path, {"big.s": '.section .debug_macinfo,""\n.fill 4000000,1,1\n'})
    run("gcc", "-c", "-Wa,--noexecstack", "big.s", cwd=tmp_path)
    ordered_app(tmp_path, "bfd", "big.o")
    (symbols,) = tmp_path.glob(".linkorder/*/symbols")
    assert layout(symbols) == layout(tmp_path / "app")
    assert symbols.read_bytes().count(1) < 10_000


def test_a_binary_linked_without_linkorder_is_trained_by_its_own_symbols(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    write(tmp_path, {"linkorder.yaml": TRAINING})
    link_ordered(tmp_path, "bfd", *objects)
    expected = api.order(tmp_path / "app", tmp_path / "profiles/app.profile", algorithm="startup")
    run("gcc", "-o", "app", *objects[::-1], cwd=tmp_path)
    (tmp_path / "profiles/app.profile").unlink()
    (profile,) = api.train(tmp_path)
    assert api.order(tmp_path / "app", profile, algorithm="startup") == expected


def test_failed_training_explains_a_link_only_until_another_has_its_own_reason(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    write(tmp_path, {"linkorder.yaml": "targets:\n  app: {train: 'false'}\n"})
    later = {"LINKORDER_TRAIN_LATER": "1"}
    link(tmp_path, "bfd", *objects, env=later)
    with pytest.raises(api.LinkOrderError):
        api.train(tmp_path)
    link(tmp_path, "bfd", *objects, env=later)
    assert status(tmp_path).reason.startswith("training failed: `false`")
    link(tmp_path, "bfd", *objects, env={"LINKORDER_PLAIN": "1"})
    assert "LINKORDER_PLAIN" in status(tmp_path).reason


def test_a_copy_of_a_build_folder_is_not_judged_by_the_original(tmp_path):
    ordered_app(tmp_path / "first")
    shutil.copytree(tmp_path / "first", tmp_path / "second")
    assert read_history(tmp_path / "second") == []


def test_a_damaged_history_reads_as_missing(tmp_path):
    objects = ordered_app(tmp_path)
    (path,) = tmp_path.glob(".linkorder/*/link.json")
    good, generator = path.read_bytes(), random.Random(1)
    damaged = [b"", b"null", b"[]", b"{}", b"7", b"[" * 100_000, b'{"version": "0.1.0"}', b"\xff"]
    for _ in range(200):
        at = generator.randrange(len(good))
        damaged += [good[:at], good[:at] + generator.choice([b"9", b"x", b'"']) + good[at:]]
    for content in damaged:
        path.write_bytes(content)
        assert read_history(tmp_path) == [], content
    path.write_text(json.dumps(json.loads(good) | {"fields": {"outcome": 3}}))
    assert "link.json is damaged" in linkorder("doctor", cwd=tmp_path, status=1).stdout
    link_ordered(tmp_path, "bfd", *objects)
    assert status(tmp_path).ordered


def test_a_bug_of_ours_is_named_and_verbose_shows_where(tmp_path, monkeypatch, capfd):
    def faulty_step(*_):
        return {}["nothing"]

    objects = compile_all(tmp_path, SOURCES)
    want_order(tmp_path, ORDER)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(launcher, "link_in_order", faulty_step)
    monkeypatch.setattr("gc.disable", lambda: None)
    for verbose in ("", "1"):
        monkeypatch.setenv("LINKORDER_VERBOSE", verbose)
        assert main(["link", "--", "gcc", "-o", "app", *map(str, objects)]) == 0
        shown = capfd.readouterr().err
        assert "not ordered: internal error: KeyError('nothing')" in shown
        assert ("in faulty_step" in shown) == bool(verbose)
        assert main(["report", "-B", "nowhere"]) == 1
        assert ("in choose_links" in capfd.readouterr().err) == bool(verbose)
    assert "internal error" in status(tmp_path).reason


def test_no_command_writes_over_its_input(tmp_path):
    objects = compile_all(tmp_path, SOURCES)
    write(tmp_path, {"linkorder.yaml": 'targets:\n  "*": {algorithm: user, order: o.html}\n'})
    write(tmp_path, {"o.html": "\n".join(ORDER)})
    link(tmp_path, "bfd", *objects)
    (tmp_path / "alias.html").symlink_to("app")
    for command in [
        "report -o o.html",
        "report -o alias.html",
        "report --binary app --profile o.html -o ./o.html",
        "order --profile o.html -o o.html app",
        "order --profile o.html -o alias.html app",
        "merge --binary app -o alias.html o.html",
        "link -- gcc -o o.html main.o",
        "link -- gcc -o linkorder.yaml main.o",
    ]:
        result = linkorder(*command.split(), cwd=tmp_path, status=2)
        assert "would replace the input" in result.stderr, command
    assert (tmp_path / "o.html").read_text() == "\n".join(ORDER)
    assert_placed(tmp_path / "app", ORDER)
