"""`linkorder report --wheel`."""

import zipfile

import pytest

from commands.small_project import make_project
from support import linkorder, run


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = make_project(tmp_path_factory.mktemp("wheel"))
    run("strip", "build/app", "-o", "stripped", cwd=folder)
    run("gcc", "-fuse-ld=lld", "build/app.o", "-o", "plain", cwd=folder)
    return folder


@pytest.mark.parametrize(
    ("member", "origin", "arguments", "status", "message"),
    [
        ("pkg/app", "stripped", [], 0, "every profile matches"),
        ("pkg.libs/app-0123abcd", "build/app", [], 0, "every profile matches"),
        ("pkg/app", "plain", [], 1, "app: not ordered: pkg/app in pkg.whl has other code"),
        ("pkg/app", "linkorder.yaml", [], 1, "has other code"),
        ("pkg/other", "build/app", [], 1, "pkg.whl has none of the targets"),
        ("pkg/other", "build/app", ["app"], 1, "app: not ordered: pkg.whl has no app"),
        ("pkg/app", "build/app", ["-B", "profiles"], 1, "-Cbuild-dir"),
        ("pkg/app", "build/app", ["--wheel", "plain"], 1, "plain: isn't a wheel"),
    ],
)
def test_only_the_ordered_code_passes(project, member, origin, arguments, status, message):
    with zipfile.ZipFile(project / "pkg.whl", "w", zipfile.ZIP_DEFLATED) as wheel:
        wheel.write(project / origin, member)
    check = ["report", "--min-match=90", "--wheel", "pkg.whl", *arguments]
    assert message in linkorder(*check, cwd=project, status=status).stderr
