"""SCons, with the build folder as a variant folder."""

from support import QEMU

HEADER = """\
import os
env = Environment(tools=["gcc", "g++", "gnulink", "ar", "install"], ENV=dict(os.environ))
env.Replace(CC=os.environ["CC"], CXX=os.environ["CXX"])
for ours, theirs in [("CFLAGS", "CFLAGS"), ("CXXFLAGS", "CXXFLAGS"), ("LINKFLAGS", "LDFLAGS")]:
    env.Append(**{ours: os.environ.get(theirs, "").split()})
env.Append(CCFLAGS=ARGUMENTS.get("flags", "").split())
out, prefix = Dir(ARGUMENTS["out"]), Dir(ARGUMENTS.get("prefix", "."))
VariantDir(out, ".", duplicate=False)
env.Append(LIBPATH=[out], RPATH=[Literal("\\\\$$ORIGIN")])
"""
OPT_IN = """\
try:
    import linkorder_scons
except ImportError:
    pass
else:
    linkorder_scons.generate(env)
"""
CONFIGURATIONS = {"debug": "debug", "release": "release"}
BUILDERS = {
    "executable": "Program",
    "static": "StaticLibrary",
    "shared": "SharedLibrary",
    "module": "LoadableModule",
}


def project_files(targets, opted_in):
    lines = [HEADER, OPT_IN.replace("(env)", f"(env, emulator={QEMU})") * opted_in]
    for target in targets:
        folder = "bin" if target.kind == "executable" else "lib"
        lines += [
            f"sources = [out.File(name) for name in {list(target.sources)}]\n",
            f"{target.name} = env.{BUILDERS[target.kind]}("
            f"f'{{out}}/{target.name}', sources, LIBS={list(target.links)})\n",
        ]
        if target.is_default:
            lines += [
                f"Default({target.name})\n",
                f"Alias('install', env.Install(prefix.Dir('{folder}'), {target.name}))\n",
            ]
        for check in target.checks:
            command = f'cd "{check.folder}" && ${{SOURCE.abspath}} {" ".join(check.arguments)}'
            lines += [
                f"own = env.Clone(ENV=env['ENV'] | {check.environment})\n",
                f"ran = own.Command(f'{{out}}/{target.name}.ran', {target.name}, {command!r})\n",
                "Alias('check', ran)\n",
            ]
    return {"SConstruct": "".join(lines)}


def arguments(site):
    return [f"out={site.build}", *["flags=-O0 -g"] * (site.configuration == "debug")]


def configure(site, *extra, **run):
    pass


def build(site, target=None, **run):
    return site.run("scons", "-j2", *arguments(site), *[target] * bool(target), **run)


def install(site, prefix):
    site.run("scons", *arguments(site), f"prefix={prefix}", "install")


def clean(site):
    build(site, "--clean")
