"""A link command: what it asks for, and variants of it."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_LINKER = r"(?:.*-)?(?:ld(?:\.\w+)?|mold|gold)(?:-[\d.]+)?"
_NOT_A_FINAL_LINK = {"-r", "-Ur", "--relocatable", "-relocatable", "--version", "--help", "-###"}
_NOT_A_LINK = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}
_STRIP = {"-s", "--strip-all", "-strip-all", "--discard-all", "-discard-all"}
_LINK_WORDS = ("-o", "-L", "-l", "-T", "-B", "-Wl,", "-Xlinker", "--script")
_OTHER_O_OPTIONS = ("-omagic", "-oformat", "-opt-", "-orphan-handling")


class LinkCommand(NamedTuple):
    words: tuple[str, ...]
    """With response files expanded. A launcher such as ccache may come before the compiler."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> "LinkCommand":
        if not any("@" in word for word in words):
            return cls(tuple(words))
        from linkorder.link.response_files import expand_response_files

        return cls((words[0], *expand_response_files(words[1:])))

    @property
    def is_bare_linker(self) -> bool:
        is_launcher = self.words[1:2] in (("-run",), ("--run",))  # `mold -run cc ...`
        return not is_launcher and bool(re.fullmatch(_LINKER, os.path.basename(self.words[0])))

    @property
    def output(self) -> Path:
        outputs = [self.words[index][skip:] for index, skip in self._output_words()]
        return Path((self._linker_outputs() or outputs or ["a.out"])[-1])

    @property
    def is_final_link(self) -> bool:
        if not self.is_bare_linker and not _NOT_A_LINK.isdisjoint(self._driver_words()):
            return False
        if os.path.exists(self.output) and not os.path.isfile(self.output):
            return False
        return _NOT_A_FINAL_LINK.isdisjoint(self.options())

    @property
    def is_shared(self) -> bool:
        return not {"-shared", "--shared", "-Bshareable"}.isdisjoint(self.options())

    @property
    def strips(self) -> bool:
        return list(self.with_symbols().options()) != list(self.options())

    @property
    def search_folders(self) -> list[str]:
        joined = [word[2:] for word in self.options() if word.startswith("-L") and word[2:]]
        return joined + self.values_of("L") + self.values_of("library-path")

    def options(self) -> Iterator[str]:
        """Every word, with `-Wl,` lists taken apart."""
        for word in self.words[1:]:
            if word != "-Xlinker":
                yield from word.split(",")[1:] if word.startswith("-Wl,") else [word]

    def values_of(self, option: str) -> list[str]:
        """The values of a linker option, given with one dash or two, and with `=` or without."""
        return _values(list(self.options()), option)

    def with_output(self, output: Path) -> "LinkCommand":
        words = list(self.words)
        for index, skip in self._output_words():
            words[index] = words[index][:skip] + str(output)
        command = LinkCommand(tuple(words if self._output_words() else [*words, "-o", str(output)]))
        return command.with_options("-o", str(output)) if self._linker_outputs() else command

    def with_options(self, *options: str) -> "LinkCommand":
        """Adds linker options, where they override the user's."""
        prefix = [] if self.is_bare_linker else ["-Xlinker"]
        return LinkCommand((*self.words, *(w for option in options for w in [*prefix, option])))

    def with_first(self, *words: str) -> "LinkCommand":
        """Adds words before the user's search folders."""
        at = self.first_link_word
        return LinkCommand((*self.words[:at], *words, *self.words[at:]))

    def with_symbols(self) -> "LinkCommand":
        """The command without the options that strip its output."""
        is_bare = self.is_bare_linker  # To a driver, `-x` names a language.
        return self.without("retain-symbols-file").edited(
            lambda word, for_linker: (
                None if word in _STRIP or (word == "-x" and (for_linker or is_bare)) else word
            )
        )

    def without(self, *options: str, flags: Collection[str] = ()) -> "LinkCommand":
        """Drops linker options that take a value, and `flags`, which take none."""
        names = {dashes + option for option in options for dashes in ("-", "--")}
        is_bare, is_value = self.is_bare_linker, False

        def edit(word: str, for_linker: bool) -> str | None:
            nonlocal is_value
            if not (for_linker or is_bare):
                return word
            drop = is_value or word in flags or word.partition("=")[0] in names
            is_value = word in names
            return None if drop else word

        return self.edited(edit)

    def edited(self, edit: Callable[[str, bool], str | None]) -> "LinkCommand":
        """Replaces or drops words. `edit` is told whether a word is passed on to the linker."""
        words = [self.words[0]]
        for previous, word in zip(self.words, self.words[1:], strict=False):
            if word == "-Xlinker":
                continue
            is_list = word.startswith("-Wl,")
            for_linker = is_list or previous == "-Xlinker"
            parts = word.split(",")[1:] if is_list else [word]
            kept = [new for part in parts if (new := edit(part, for_linker)) is not None]
            if is_list and kept == parts:
                words.append(word)
            else:
                words += [w for part in kept for w in ["-Xlinker"] * for_linker + [part]]
        return LinkCommand(tuple(words))

    @property
    def first_link_word(self) -> int:
        """The words before this one may be a launcher's."""
        found = (
            index
            for index, word in enumerate(self.words)
            if index and (word.startswith(_LINK_WORDS) or word.endswith((".o", ".a")))
        )
        return next(found, len(self.words))

    def _driver_words(self) -> Iterator[str]:
        pairs = zip(self.words, self.words[1:], (*self.words[2:], ""), strict=False)
        # In a launcher such as `TOOL -E env`, the `-E` isn't the compiler's.
        return (
            word
            for previous, word, following in pairs
            if previous != "-Xlinker" and (word, following) not in (("-E", "env"), ("-E", "time"))
        )

    def _linker_outputs(self) -> list[str]:
        """Outputs that the driver passes on, which override its own."""
        passed: list[str] = []
        self.edited(lambda word, for_linker: passed.append(word) if for_linker else None)
        return _values(passed, "o") + _values(passed, "output")

    def _output_words(self) -> list[tuple[int, int]]:
        """Each word that names the output, and the length of the option that it starts with."""
        found = []
        for index, word in enumerate(self.words):
            previous = self.words[index - 1] if index else ""
            if previous in ("-Xlinker", "-mllvm") or word == "-Xlinker":
                continue
            if previous in ("-o", "--output"):
                found.append((index, 0))
            elif word.startswith("--output="):
                found.append((index, len("--output=")))
            elif word.startswith("-o") and word[2:] and not word.startswith(_OTHER_O_OPTIONS):
                found.append((index, 2))
        return found


def _values(words: list[str], option: str) -> list[str]:
    names = (f"-{option}", f"--{option}")
    return [
        word.partition("=")[2] if "=" in word else following
        for word, following in zip(words, [*words[1:], ""], strict=False)
        if word.partition("=")[0] in names
    ]
