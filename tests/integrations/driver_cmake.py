"""CMake, with Ninja unless the site's CMAKE_GENERATOR says otherwise."""

from support import QEMU

OPT_IN = """\
find_package(LinkOrder CONFIG QUIET)
if(LinkOrder_FOUND)
  linkorder_enable()
endif()
"""
CONFIGURATIONS = {"debug": "Debug", "release": "Release"}


def project_files(targets, opted_in):
    has_cxx = any(name.endswith(".cpp") for target in targets for name in target.sources)
    lines = [f"cmake_minimum_required(VERSION 3.24)\nproject(sample C{' CXX' * has_cxx})\n"]
    lines += [OPT_IN if opted_in else "", "enable_testing()\n"]
    for target in targets:
        sources = " ".join(["EXCLUDE_FROM_ALL"] * (not target.is_default) + list(target.sources))
        if target.kind == "executable":
            lines.append(f"add_executable({target.name} {sources})\n")
        else:
            lines.append(f"add_library({target.name} {target.kind.upper()} {sources})\n")
        lines += [f"target_link_libraries({target.name} PRIVATE {name})\n" for name in target.links]
        if target.is_default:
            lines.append(f"install(TARGETS {target.name} LIBRARY DESTINATION lib)\n")
        for check in target.checks:
            variables = ";".join(f"{name}={value}" for name, value in check.environment.items())
            lines += [
                f"add_test(NAME {target.name} COMMAND {target.name} {' '.join(check.arguments)}\n",
                f'  WORKING_DIRECTORY "${{CMAKE_SOURCE_DIR}}/{check.folder}")\n',
                f'set_tests_properties({target.name} PROPERTIES ENVIRONMENT "{variables}")\n',
            ]
    return {"CMakeLists.txt": "".join(lines)}


def arguments(site):
    words = ["-G", site.env.get("CMAKE_GENERATOR", "Ninja")]
    if site.configuration != "unchosen":
        words.append(f"-DCMAKE_BUILD_TYPE={site.configuration}")
    if site.is_cross:
        words += ["-DCMAKE_SYSTEM_NAME=Linux", f"-DCMAKE_CROSSCOMPILING_EMULATOR={';'.join(QEMU)}"]
    return words


def configure(site, *extra, **run):
    return site.run("cmake", "-S", site.source, "-B", site.build, *arguments(site), *extra, **run)


def build(site, target=None, **run):
    chosen = ["--target", target] if target else []
    return site.run("cmake", "--build", site.build, "--parallel", "2", *chosen, **run)


def install(site, prefix):
    site.run("cmake", "--install", site.build, "--prefix", prefix)


def clean(site):
    build(site, "clean")
