"""SCons, with the build folder as a variant folder."""

HEADER = """\
import os
env = Environment(tools=["gcc", "g++", "gnulink", "ar", "install"], ENV=dict(os.environ))
env.Replace(CC=os.environ["CC"], CXX=os.environ["CXX"])
for ours, theirs in [("CFLAGS", "CFLAGS"), ("CXXFLAGS", "CXXFLAGS"), ("LINKFLAGS", "LDFLAGS")]:
    env.Append(**{ours: os.environ.get(theirs, "").split()})
out, prefix = Dir(ARGUMENTS["out"]), Dir(ARGUMENTS.get("prefix", "."))
VariantDir(out, ".", duplicate=False)
env.Append(LIBPATH=[out], RPATH=[Literal("\\\\$$ORIGIN")])
"""
OPT_IN = "import linkorder_scons\nlinkorder_scons.generate(env)\n"
BUILDERS = {
    "executable": "Program",
    "static": "StaticLibrary",
    "shared": "SharedLibrary",
    "module": "LoadableModule",
}


def project_files(targets, opted_in):
    lines = [HEADER, OPT_IN if opted_in else ""]
    for target in targets:
        folder = "bin" if target.kind == "executable" else "lib"
        lines += [
            f"sources = [out.File(name) for name in {list(target.sources)}]\n",
            f"{target.name} = env.{BUILDERS[target.kind]}("
            f"f'{{out}}/{target.name}', sources, LIBS={list(target.links)})\n",
            f"Default({target.name})\n",
            f"Alias('install', env.Install(prefix.Dir('{folder}'), {target.name}))\n",
        ]
    return {"SConstruct": "".join(lines)}


def arguments(site):
    return [f"out={site.build}"]


def configure(site, *extra, **run):
    pass


def build(site, target=None, **run):
    return site.run("scons", "-j2", *arguments(site), *[target] * bool(target), **run)


def install(site, prefix):
    site.run("scons", *arguments(site), f"prefix={prefix}", "install")


def clean(site):
    build(site, "--clean")
