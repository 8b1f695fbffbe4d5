"""One run of rustc by Cargo, and the dependency file from which Cargo learns when to repeat it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

_BUILD_SCRIPT_VARIABLES = ("NUM_JOBS", "OPT_LEVEL", "OUT_DIR")


class Invocation:
    def __init__(self, arguments: list[str]) -> None:
        self._words: list[str] = []
        for word in arguments:
            # Cargo moves the arguments to a file if they are too long.
            is_file = word.startswith("@") and os.path.isfile(word[1:])
            self._words += Path(word[1:]).read_text("utf-8").splitlines() if is_file else [word]
        settings = (value.partition("=") for value in self.values("-C", "--codegen"))
        self.codegen = {key.replace("_", "-"): value for key, _, value in settings}
        """The options of `-C`. As in rustc, the last one wins."""
        self.crate_name = self.value("--crate-name")
        self.crate_types = self.values("--crate-type")
        self.out_dir = Path(self.value("--out-dir"))

    def values(self, *options: str) -> list[str]:
        found = []
        for previous, word in zip(["", *self._words], self._words, strict=False):
            if previous in options:
                found.append(word)
            for option in options:
                prefix = f"{option}=" if option.startswith("--") else option
                if word.startswith(prefix) and word != option:
                    found.append(word.removeprefix(prefix))
        return found

    def value(self, option: str) -> str:
        return "".join(self.values(option)[-1:])

    @property
    def generates_code(self) -> bool:
        """False for `cargo check`, and for the questions that Cargo and build scripts ask."""
        outputs = self.value("--emit").split(",")
        return "link" in outputs and "dep-info" in outputs and self.profile_folder is not None

    @property
    def runs_during_build(self) -> bool:
        """Whether this is a build script or a procedural macro, or a build script's own build."""
        is_tool = self.crate_name.startswith("build_script_") or "proc-macro" in self.crate_types
        return is_tool or all(name in os.environ for name in _BUILD_SCRIPT_VARIABLES)

    @property
    def is_optimised(self) -> bool:
        """Even in a release build, Cargo doesn't optimise what build scripts and macros use."""
        return self.codegen.get("opt-level", "0") != "0"

    @property
    def profile_folder(self) -> Path | None:
        """Such as `target/release`, or `target/aarch64-unknown-linux-gnu/release`."""
        return next((one for one in self.out_dir.parents if any(one.glob(".cargo*-lock"))), None)

    @property
    def build_root(self) -> Path:
        """The folder above the profiles and target triples, such as `target`."""
        assert self.profile_folder
        return self.profile_folder.parents[1 if self.value("--target") else 0]

    def note_inputs(self, files: Iterable[Path], variables: Iterable[str], note: str = "") -> None:
        """Make Cargo compile the crate again when one of these changes, or a file is missing."""
        path = self.out_dir / f"{self.crate_name}{self.codegen.get('extra-filename', '')}.d"
        first, _, rest = path.read_bytes().partition(b"\n")  # Cargo reads only the first rule.
        first += b"".join(b" " + os.fsencode(file).replace(b" ", b"\\ ") for file in files)
        comments = [_variable_line(name) for name in variables] + [note] * bool(note)
        path.write_bytes(first + b"\n" + rest + os.fsencode("".join(f"{c}\n" for c in comments)))


def compiled_libraries(profile_folder: Path, pattern: str) -> Iterator[tuple[Path, list[str]]]:
    """The libraries that rustc wrote for Cargo, each with the lines of its dependency file."""
    for library in profile_folder.glob(f"*/**/{pattern}"):
        dependencies = library.with_name(library.name.removeprefix("lib")).with_suffix(".d")
        if dependencies.exists():
            yield library, os.fsdecode(dependencies.read_bytes()).splitlines()


def _variable_line(name: str) -> str:
    value = os.environ.get(name)
    if value is None:
        return f"# env-dep:{name}"
    return f"# env-dep:{name}=" + value.replace("\\", "\\\\").replace("\n", "\\n")
