"""The compiler's own profile-guided optimisation: instrument, train, merge, rebuild.

Every stage uses the one build folder, because GCC names its counts after the objects' paths. The
merged profile is named after its content, so that a new one changes every compile command and no
build system or compile cache can miss it.
"""

import hashlib
import shutil
from pathlib import Path

from linkorder.build.adapter import Adapter, Project, Toolchain
from linkorder.build.compilers import Compiler, identify
from linkorder.build.flags import PgoFlags, pgo_folder
from linkorder.build.targets import BEFORE_RETRAINING, INSTRUMENTED, linked_targets
from linkorder.config import Config
from linkorder.errors import ConfigError, LinkOrderError
from linkorder.link.history import STATE_FOLDER, read_history
from linkorder.recorder.training import run_workload
from linkorder.support import messages
from linkorder.support.files import encode

_PROFILING_FLAGS = (
    "-fprofile-use",
    "-fprofile-instr-",
    "-fprofile-sample-use",
    "-fprofile-generate",
    "-fprofile-arcs",
    "-fcs-profile-generate",
    "-fauto-profile",
    "-fbranch-probabilities",
    "--coverage",
)


def apply_pgo(
    adapter: Adapter, project: Project, config: Config, toolchain: Toolchain, *, retrain: bool
) -> bool:
    """Leave the build configured with a finished profile, or without PGO if there can't be one.

    True if that took a build, which needn't be repeated.
    """
    entries = [settings for settings in config.targets.values() if settings.pgo]
    if not entries:
        return False
    if own := _own_profiling_flag(toolchain):
        messages.say(f"pgo: the project has its own set-up ({own}), which is kept")
        _set_flags(adapter, project, PgoFlags())
        return False
    saved = PgoFlags.load(project.build)
    fallback = saved if saved.trained_for else PgoFlags()
    try:
        if toolchain.cross:
            raise LinkOrderError("a cross build can't run its targets")
        if not any(settings.train for settings in entries):
            raise LinkOrderError("no entry with `pgo: true` has `train` commands")
        compiler = identify(toolchain.compilers)
        purpose = _purpose(compiler, toolchain, config)
        if saved.trained_for == purpose and not retrain:
            messages.detail("pgo: the profile is up to date")
            return False
        if saved.compiler != compiler.version:
            fallback = PgoFlags()
        if not _levels(toolchain) - {"-O0"}:
            messages.warn("pgo gains nothing without optimisation; choose a release build")
        _run_stages(adapter, project, config, compiler, purpose)
    except (LinkOrderError, OSError, KeyboardInterrupt) as error:
        # The ordinary build command must never be left making instrumented programs.
        interrupted = isinstance(error, KeyboardInterrupt)
        if not (interrupted and PgoFlags.load(project.build).trained_for):
            _set_flags(adapter, project, fallback)
        if isinstance(error, ConfigError) or not isinstance(error, LinkOrderError):
            raise
        if any(settings.on_error == "fail" for settings in entries):
            raise LinkOrderError(f"pgo: {error}") from None
        kept = "with the earlier profile" if fallback.trained_for else "without PGO"
        messages.warn(f"building {kept}: {error}")
        return False
    return True


def _run_stages(
    adapter: Adapter, project: Project, config: Config, compiler: Compiler, purpose: str
) -> None:
    compiler.check_tools()
    folder = pgo_folder(project.build)
    counts = folder / "counts"

    messages.say("pgo: building with instrumentation")
    flags = compiler.instrument_flags(counts)
    _set_flags(adapter, project, PgoFlags(flags, flags))
    adapter.build(project, INSTRUMENTED)

    messages.say("pgo: training")
    _remove(counts)  # The build may have run instrumented tools.
    _run_workloads(project, config, counts)
    merged = _merge(compiler, counts)

    messages.say("pgo: building with the profile")
    flags = compiler.use_flags(merged)
    _set_flags(adapter, project, PgoFlags(flags, flags, compiler.version, purpose))
    adapter.build(project, BEFORE_RETRAINING)
    for path in folder.glob("profile-*"):
        if path != merged:
            _remove(path)


def _set_flags(adapter: Adapter, project: Project, flags: PgoFlags) -> None:
    if flags != PgoFlags.load(project.build):
        flags.save(project.build)
        adapter.configure(project)


def _run_workloads(project: Project, config: Config, counts: Path) -> None:
    others = read_history(project.build)
    environment = {"LLVM_PROFILE_FILE": str(counts / "%m.profraw")}
    workloads = [pair for pair in linked_targets(project, config) if pair[1].pgo and pair[1].train]
    if not workloads:
        raise LinkOrderError("the build linked no target with `pgo: true` and `train` commands")
    for record, settings in workloads:
        run_workload(record, settings, others, environment)
    if not any(path.stat().st_size for path in _files(counts)):
        raise LinkOrderError(
            "training left no counts; the instrumented program has to run, and to end by "
            "returning from main or calling exit"
        )


def _merge(compiler: Compiler, counts: Path) -> Path:
    merging = counts.with_name("merging")
    _remove(merging)
    compiler.merge(counts, merging)
    _remove(counts)
    digest = hashlib.sha256()
    for path in _files(merging):
        digest.update(encode(f"{path.relative_to(merging)}\0") + path.read_bytes())
    merged = counts.with_name(f"profile-{digest.hexdigest()[:16]}")
    if merged.exists():
        _remove(merging)
    else:
        merging.rename(merged)
    return merged


def _own_profiling_flag(toolchain: Toolchain) -> str | None:
    flags = (flag for flag in toolchain.flags if f"/{STATE_FOLDER}/" not in flag)
    return next((flag for flag in flags if flag.startswith(_PROFILING_FLAGS)), None)


def _purpose(compiler: Compiler, toolchain: Toolchain, config: Config) -> str:
    """Changes with whatever makes a profile useless at a stroke. Edits only age it."""
    levels = sorted(_levels(toolchain))
    workloads = [
        (entry, settings.train, settings.server)
        for entry, settings in sorted(config.targets.items())
        if settings.pgo
    ]
    return hashlib.sha256(ascii((compiler.version, levels, workloads)).encode()).hexdigest()


def _levels(toolchain: Toolchain) -> set[str]:
    return {flag for flag in toolchain.flags if flag.startswith("-O")}


def _files(path: Path) -> list[Path]:
    return [path] if path.is_file() else sorted(filter(Path.is_file, path.rglob("*")))


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
