"""The recipes of docs/make.md, taken from the page itself."""

import pytest
from sample import APP_CONFIG, APP_ORDER, HOST_OUTPUT, SHAPES_ORDER, SOURCES, Site

from support import assert_placed, code_blocks, write

CONFIGURE_AC = """\
AC_INIT([sample], [1])
AM_INIT_AUTOMAKE([foreign no-dependencies])
AC_PROG_CC
%s
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
"""


def recipe(first_line):
    (block,) = [text for text in code_blocks("make.md") if text.startswith(f"{first_line}\n")]
    return block


@pytest.fixture
def site(tmp_path):
    # Libtool can't work in a folder with a space in its name.
    site = Site(None, tmp_path / "source", tmp_path / "source")
    write(site.source, SOURCES | {"linkorder.yaml": APP_CONFIG})
    return site


def test_makefile(site):
    write(site.source, {"Makefile": recipe("# Makefile")})
    site.run("make")
    site.assert_app_works()
    assert "up to date" in site.run("make").stdout
    site.record_backwards()
    assert site.rebuilt(lambda: site.run("make")) == {"app"}
    site.assert_app_works(APP_ORDER[::-1])


def test_automake(site):
    program = "bin_PROGRAMS = app\napp_SOURCES = app.c steps.c\n"
    write(site.source, {"Makefile.am": program + recipe("# Makefile.am")})
    write(site.source, {"configure.ac": CONFIGURE_AC % ""})
    build = site.source.with_name("build")
    build.mkdir()
    site.run("autoreconf", "--install")
    site.run(site.source / "configure", cwd=build)
    site.run("make", cwd=build)
    site.assert_app_works(app=build / "app")
    assert site.rebuilt(lambda: site.run("make", cwd=build)) == set()
    (site.source / "linkorder.yaml").touch()
    assert site.rebuilt(lambda: site.run("make", cwd=build)) == {"app"}


def test_unmodified_libtool_project(site):
    makefile = (
        "lib_LTLIBRARIES = libshapes.la\nlibshapes_la_SOURCES = shapes.c\n"
        "bin_PROGRAMS = host\nhost_SOURCES = host.c\nhost_LDADD = libshapes.la\n"
    )
    files = {
        "configure.ac": CONFIGURE_AC % "LT_INIT([disable-static])",
        "Makefile.am": makefile,
        "ordering-cc": recipe("#!/bin/sh"),
        "linkorder.yaml": recipe("# linkorder.yaml"),
    }
    write(site.source, files)
    site.run("cc", "-shared", "-fPIC", "plugin.c", "-o", "plugin.so")
    site.run("autoreconf", "--install")
    site.run("sh", "-ec", recipe("chmod +x ordering-cc"))
    assert_placed(site.source / ".libs/libshapes.so", SHAPES_ORDER)
    assert site.run("./host", "./plugin.so").stdout == HOST_OUTPUT
