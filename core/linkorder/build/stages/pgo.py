"""`pgo: true`: the compiler's own profile-guided optimisation.

The stage builds with instrumentation, runs the `train` commands and merges their counts. It uses
the project's one build folder, because GCC names its counts after the paths of the objects. The
merged profile is named after its content. A new one therefore changes every compile command, and
no build system or compile cache can miss it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from linkorder.build.flags import Flags, StageFlags
from linkorder.build.stages.stage import MeasuringStage, digest_of, files_in, run_training
from linkorder.errors import LinkOrderError
from linkorder.link.history import STATE_FOLDER
from linkorder.recorder.workload import Runner
from linkorder.support import messages
from linkorder.support.files import remove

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


class Pgo(MeasuringStage):
    setting = "pgo"

    def is_wanted(self) -> bool:
        for flag in self.build.toolchain.flags if self.entries else ():
            if flag.startswith(_PROFILING_FLAGS) and f"/{STATE_FOLDER}/" not in flag:
                self.say(f"the project has its own set-up ({flag}), which is kept")
                return False
        return bool(self.entries)

    def check(self) -> None:
        super().check()
        self.build.compiler.check_pgo()
        if not self.build.compiler.optimises(self.build.toolchain.flags):
            messages.warn("pgo gains nothing without optimisation; choose a release build")

    @contextmanager
    def run(self, earlier: Flags) -> Iterator[StageFlags]:
        counts = self.folder / "counts"
        self.say("building with instrumentation")
        instrument = self.build.compiler.instrument_flags(counts)
        with self.temporary_build({self.setting: StageFlags(instrument, instrument)}) as variables:
            self.say("training")
            remove(counts)  # The build may have run instrumented tools.
            environment = {**variables, "LLVM_PROFILE_FILE": str(counts / "%m.profraw")}
            for workload in self.workloads():
                run_training(Runner(workload, environment))
        profile = self._merge(counts)

        use = self.build.compiler.use_flags(profile)
        yield StageFlags(use, use, result=str(profile))
        for path in self.folder.iterdir():
            if path != profile:
                remove(path)

    def _merge(self, counts: Path) -> Path:
        """Turns the counts into a profile, and returns its path."""
        if not any(path.stat().st_size for path in files_in(counts)):
            raise LinkOrderError(
                "training left no counts; the instrumented program has to run, and to end by "
                "returning from main or calling exit"
            )
        merged = self.folder / "merged"
        remove(merged)
        self.build.compiler.merge(counts, merged)
        digest = digest_of(merged)
        profile = self.folder / f"profile-{digest}"
        if digest_of(profile) != digest:
            remove(profile)
            merged.rename(profile)
        return profile
