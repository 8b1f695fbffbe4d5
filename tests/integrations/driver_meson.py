"""Meson."""

HEADER = "project('sample', 'c', 'cpp')\n"
OPT_IN = """\
linkorder = find_program('linkorder')
meson.add_postconf_script(linkorder, 'meson-enable', meson.project_source_root())
"""
FUNCTIONS = {
    "executable": "executable",
    "static": "static_library",
    "shared": "shared_library",
    "module": "shared_module",
}


def project_files(targets, opted_in):
    lines = [HEADER, OPT_IN if opted_in else ""]
    for target in targets:
        installed = "false" if target.kind == "static" else "true"
        lines.append(
            f"{target.name} = {FUNCTIONS[target.kind]}('{target.name}', {list(target.sources)}, "
            f"link_with: [{', '.join(target.links)}], install: {installed})\n"
        )
    return {"meson.build": "".join(lines)}


def arguments(site):
    return ["--buildtype=plain", "--prefix=/"]


def configure(site, *extra, **run):
    # Some of Meson's checks are meant to fail, and distcc would shun its server after one.
    site.env["DISTCC_BACKOFF_PERIOD"] = "0"
    return site.run("meson", "setup", site.build, site.source, *arguments(site), *extra, **run)


def build(site, target=None, **run):
    if target:
        return site.run("meson", "compile", "-C", site.build, "-j2", target, **run)
    return site.run("ninja", "-C", site.build, "-j2", **run)


def install(site, prefix):
    site.run("meson", "install", "-C", site.build, "--destdir", prefix)


def clean(site):
    site.run("ninja", "-C", site.build, "clean")
