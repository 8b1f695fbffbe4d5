"""Meson."""

from support import QEMU, write

OPT_IN = """\
linkorder = find_program('linkorder', native: true, required: false)
if linkorder.found()
  meson.add_postconf_script(linkorder, 'meson-enable', meson.project_source_root())
endif
"""
CONFIGURATIONS = {"debug": "debug", "release": "release"}
CROSS_FILE = f"""\
[constants]
prefix = 'aarch64-linux-gnu'
qemu = {QEMU[:2]}
[binaries]
c = prefix + '-gcc'
strip = prefix + '-strip'
exe_wrapper = qemu + ['/usr' / prefix]
[host_machine]
system = 'linux'
cpu_family = 'aarch64'
cpu = 'aarch64'
endian = 'little'
"""
FUNCTIONS = {
    "executable": "executable",
    "static": "static_library",
    "shared": "shared_library",
    "module": "shared_module",
}


def project_files(targets, opted_in):
    has_cxx = any(name.endswith(".cpp") for target in targets for name in target.sources)
    lines = [f"project('sample', {['c', 'cpp'] if has_cxx else ['c']})\n", OPT_IN * opted_in]
    for target in targets:
        installed = str(target.kind != "static" and target.is_default).lower()
        lines.append(
            f"{target.name} = {FUNCTIONS[target.kind]}('{target.name}', {list(target.sources)}, "
            f"link_with: [{', '.join(target.links)}], install: {installed}, "
            f"build_by_default: {str(target.is_default).lower()})\n"
        )
        lines += [
            f"test('{target.name}', {target.name}, args: {list(check.arguments)}, "
            f"env: {check.environment}, workdir: meson.current_source_dir() / '{check.folder}')\n"
            for check in target.checks
        ]
    return {"meson.build": "".join(lines)}


def arguments(site):
    words = ["--prefix=/"]
    if site.configuration != "unchosen":
        words.append(f"--buildtype={site.configuration or 'plain'}")
    if site.is_cross:
        write(site.build.parent, {"cross.ini": CROSS_FILE})
        words.append(f"--cross-file={site.build.parent / 'cross.ini'}")
    return words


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
