"""CMake, with Ninja unless the site's CMAKE_GENERATOR says otherwise."""

OPT_IN = "find_package(LinkOrder CONFIG REQUIRED)\nlinkorder_enable()\n"
HEADER = "cmake_minimum_required(VERSION 3.24)\nproject(sample C CXX)\n"


def project_files(targets, opted_in):
    lines = [HEADER, OPT_IN if opted_in else ""]
    for target in targets:
        sources = " ".join(target.sources)
        if target.kind == "executable":
            lines.append(f"add_executable({target.name} {sources})\n")
        else:
            lines.append(f"add_library({target.name} {target.kind.upper()} {sources})\n")
        lines += [f"target_link_libraries({target.name} PRIVATE {name})\n" for name in target.links]
        lines.append(f"install(TARGETS {target.name} LIBRARY DESTINATION lib)\n")
    return {"CMakeLists.txt": "".join(lines)}


def arguments(site):
    return ["-G", site.env.get("CMAKE_GENERATOR", "Ninja")]


def configure(site, *extra, **run):
    return site.run("cmake", "-S", site.source, "-B", site.build, *arguments(site), *extra, **run)


def build(site, target=None, **run):
    chosen = ["--target", target] if target else []
    return site.run("cmake", "--build", site.build, "--parallel", "2", *chosen, **run)


def install(site, prefix):
    site.run("cmake", "--install", site.build, "--prefix", prefix)


def clean(site):
    build(site, "clean")
