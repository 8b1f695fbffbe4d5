"""ripgrep, built unmodified through Cargo: its time, cold start and memory beside PGO + BOLT's.

Prints the table for ripgrep in docs/performance.md. `scripts/setup.sh benchmarks` installs what it
needs. Binaries are kept in the work folder, so a second run only measures them.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
from collections.abc import Callable
from functools import partial
from pathlib import Path

import peers
from linkorder.compare.paired import Measurement, measure_rivals
from linkorder.compare.sample import Sample, drop_from_page_cache, measure_command
from linkorder.link.history import read_history
from linkorder.profile.match import match_functions
from linkorder.profile.store import load_profile
from linkorder.program.model import program_of_binary
from programs import JOBS
from real_projects import fetch_debian_source
from timing import LINKORDER, as_installed

CRATES = Path("/usr/share/cargo/registry")
TRAINING = [
    ["-j1", "-n", r"fn \w+_mut\(", "syn", "serde", "clap-2"],
    ["-j1", "-i", "-C2", "-trust", "unsafe impl", "libc", "regex"],
    ["-j1", "-c", "-w", r"\p{Lu}\w+Error|TODO", "serde_json", "log"],
    ["-j1", "--files", "-g", "*.toml", "syn", "libc"],
]
UNSEEN = ["-j1", "-n", "-S", "-g!tests", r"impl<'\w+> \w+ for|panic!\(", "bstr", "ignore", "memchr"]
STAGES = {"order": [], "pgo + lto": ["pgo", "lto"], "pgo + lto + blocks": ["pgo", "lto", "blocks"]}
BOLT = "PGO + ThinLTO + BOLT"
BUILDS = ["plain", "order", "pgo + lto", BOLT, "pgo + lto + blocks"]
_MERGE_FDATA = "/usr/lib/llvm-19/bin/merge-fdata"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path("build/benchmark/ripgrep"))
    parser.add_argument("--seconds", type=float, default=40, help="for each of the two timings")
    parser.add_argument("--check", action="store_true", help="run its tests and bump its version")
    parser.add_argument("--no-build", action="store_true", help="time only the binaries that exist")
    arguments = parser.parse_args()
    project = Ripgrep(arguments.work.absolute())
    if arguments.check:
        project.run_its_tests()
        project.bump_version()
        return
    names = [name for name in BUILDS if project.path(name).exists() or not arguments.no_build]
    binaries = {name: project.binary(name) for name in names}
    outputs = {subprocess.check_output(_search(binary, UNSEEN)) for binary in binaries.values()}
    if len(outputs) != 1:
        raise SystemExit("the builds print different results")
    warm, cold = (_measure(binaries, arguments.seconds, is_cold) for is_cold in (False, True))
    _print_table(warm, cold, {name: _peak_bytes(path) for name, path in binaries.items()})


class Ripgrep:
    def __init__(self, work: Path) -> None:
        self._work, self._source = work, work / "source"
        if not self._source.exists():
            fetch_debian_source("rust-ripgrep", self._source)
            (self._source / "Cargo.lock").unlink()  # As Debian does, which has other versions.
            _write_registry(work)
        path = f"{Path(LINKORDER).parent}{os.pathsep}{os.environ['PATH']}"
        self._environment = os.environ | {"CARGO_HOME": str(work / "cargo-home"), "PATH": path}

    def path(self, name: str) -> Path:
        return self._work / "binaries" / name.replace(" ", "") / "rg"

    def binary(self, name: str) -> Path:
        kept = self.path(name)
        if not kept.exists():
            kept.parent.mkdir(parents=True, exist_ok=True)
            if name == "plain":
                self._run("cargo", "build", "--release", f"-j{JOBS}", "--target-dir=../order")
                shutil.copy(self._work / "order/release/rg", kept)
            elif name == BOLT:
                self._bolt(kept)
            else:
                shutil.copy(self._build(name) / "release/rg", kept)
        return kept

    def run_its_tests(self) -> None:
        """They run `target/release/rg`, which stays ordered as long as Cargo has our wrapper."""
        build = self._build("order")
        words = ["cargo", "test", "--release", "-q", f"-j{JOBS}", f"--target-dir={build}"]
        self._run("env", "RUSTC_WORKSPACE_WRAPPER=rustc.linkorder", *words, "--test=integration")
        self._run(LINKORDER, "report", "-B", build, "--min-match=90")

    def bump_version(self) -> None:
        """Builds another version with the same profile, and counts the functions that match."""
        manifest = self._source / "Cargo.toml"
        original = manifest.read_text()
        try:
            manifest.write_text(original.replace('version = "13.0.0"', 'version = "13.0.1"', 1))
            build = self._build("order")
        finally:
            manifest.write_text(original)
        profile = load_profile(self._work / "order.profile")
        program = program_of_binary(build / "release/rg")
        matches = match_functions(profile, program)
        same = sum(function.name in program.by_name for function in profile.functions)
        moved = {function.address for found in matches for function in found}
        print(
            f"of {len(matches)} profiled functions, {same} keep their symbol and "
            f"{sum(map(bool, matches))} match; they stand for {len(moved)} functions"
        )

    def _build(self, name: str) -> Path:
        """Returns the target folder. The builds with PGO share one, and so its counts."""
        config = self._work / f"{name.replace(' ', '')}.yaml"
        build = self._work / ("pgo+lto" if STAGES[name] else "order")
        settings = {
            "train": [_search(Path("{target}"), words) for words in TRAINING],
            "profile": f"{config.stem}.profile",
            "on_error": "fail",
        }
        text = json.dumps({"targets": {"rg": settings | dict.fromkeys(STAGES[name], True)}})
        if not config.exists():
            config.write_text(text)
        self._run(LINKORDER, "build", "-B", build, f"--config={config}", f"-j{JOBS}")
        return build

    def _bolt(self, output: Path) -> None:
        """From the very objects of `pgo + lto`, linked plainly and with relocations."""
        (link,) = read_history(self._build("pgo + lto"))
        linked, counting = output.with_name("linked"), output.with_name("counting")
        command = [str(linked) if word == link.output else word for word in link.command]
        self._run(*command, "-Wl,--emit-relocs")
        instrument, rewrite = peers.bolt_commands(linked, counting, output)
        self._run(*instrument, "-instrumentation-file-append-pid")
        for words in TRAINING:
            subprocess.check_output(_search(counting, words))
        counts = subprocess.check_output([_MERGE_FDATA, *output.parent.glob("*.fdata.*")])
        Path(f"{counting}.fdata").write_bytes(counts)
        self._run(*rewrite)

    def _run(self, *command: str | Path) -> None:
        subprocess.run(command, cwd=self._source, env=self._environment, check=True)


def _write_registry(work: Path) -> None:
    """Debian's crates. Its `grep` has dropped an optional feature that its ripgrep still names."""
    registry = work / "registry"
    registry.mkdir()
    for crate in CRATES.iterdir():
        if re.fullmatch(r"grep-[\d.]+", crate.name):
            manifest = shutil.copytree(crate, registry / crate.name) / "Cargo.toml"
            text = manifest.read_text().replace("[features]", "[features]\nsimd-accel = []")
            manifest.write_text(text)
        else:
            (registry / crate.name).symlink_to(crate)
    (work / "cargo-home").mkdir()
    config = f'source.crates-io.replace-with = "debian"\nsource.debian.directory = "{registry}"\n'
    (work / "cargo-home/config.toml").write_text(config)


def _search(binary: Path, words: list[str]) -> list[str]:
    """A word that names one of Debian's crates stands for that crate's source folder."""
    folders = {
        word: sorted(CRATES.glob(f"{word}[-.][0-9]*")) for word in words if word[0].isalpha()
    }
    return [str(binary), *(str(folders[word][0] if folders.get(word) else word) for word in words)]


def _measure(binaries: dict[str, Path], seconds: float, is_cold: bool) -> Measurement:
    def cold(binary: Path) -> Sample:
        drop_from_page_cache(binary)
        return measure_command(_search(binary, UNSEEN), binary.parent)

    def warm(binary: Path) -> Callable[[], Sample]:
        return as_installed(binary, _search(binary, UNSEEN), binary.parent)

    rivals = {name: partial(cold, b) if is_cold else warm(b) for name, b in binaries.items()}
    return measure_rivals(rivals, seconds=seconds, margin=0.002)


def _peak_bytes(binary: Path) -> int:
    """From GNU time, since ripgrep is smaller than our own meter."""
    command = ["/usr/bin/time", "--format=%M", *_search(binary, UNSEEN)]
    runs = (subprocess.run(command, capture_output=True, check=True) for _ in range(21))
    return 1024 * statistics.median_low(int(run.stderr) for run in runs)


def _print_table(warm: Measurement, cold: Measurement, peaks: dict[str, int]) -> None:
    def time(measurement: Measurement, name: str) -> str:
        if name == "plain":
            runs = measurement.samples[name]
            return f"{statistics.median(run.seconds for run in runs) * 1000:.1f} ms"
        ratio = measurement.ratio(name, "plain")
        return f"{ratio.value:.3f} ±{(ratio.high - ratio.low) / 2:.3f}"

    print("| Build | Time | Cold time | Read when cold | Page faults | Peak memory |")
    print("| --- | ---: | ---: | ---: | ---: | ---: |")
    for name, runs in warm.samples.items():
        read = statistics.median(run.read_bytes for run in cold.samples[name]) / 1e6
        faults = statistics.median(run.faults for run in runs)
        peak = peaks[name] / 1e6
        cells = [time(warm, name), time(cold, name), f"{read:.1f} MB", f"{faults:.0f}"]
        print(f"| {name} | {' | '.join(cells)} | {peak:.1f} MB |")


if __name__ == "__main__":
    main()
