"""A link command: what its words mean, and edited variants of it."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

_LINKER_NAME = r"(?:.*-)?(?:ld(?:\.\w+)?|lld|mold|gold)(?:-[\d.]+)?"
_NOT_A_FINAL_LINK = {"-r", "-Ur", "--relocatable", "-relocatable", "--version", "--help", "-###"}
_NOT_A_LINK = {"-c", "-S", "-E", "-M", "-MM", "-fsyntax-only"}
_STRIP_OPTIONS = {"s", "strip-all", "discard-all", "znosectionheader", "separate-debug-file"}
_LINK_WORDS = ("-o", "-L", "-l", "-T", "-B", "-Wl,", "-Xlinker", "--script")
_OTHER_O_OPTIONS = ("-omagic", "-oformat", "-opt-", "-orphan-handling")

SIDE_FILE_OPTIONS = (
    *("Map", "dependency-file", "why-extract", "print-archive-stats", "print-gc-sections"),
    *("print-symbol-counts", "print-symbol-order"),
)
"""The options that name a text file in which the linker describes the link."""

# The options whose value may be the next word. That word isn't an input, whatever it looks like.
_TAKE_A_VALUE = {
    *"efhlouyzBFILRTUD",
    *("dT", "MF", "MQ", "MT", "Map", "audit", "auxiliary", "default-script", "defsym", "depaudit"),
    *("dependency-file", "dumpbase", "dumpdir", "dynamic-linker", "dynamic-list", "entry"),
    *("exclude-libs", "export-dynamic-symbol", "export-dynamic-symbol-list", "filter", "fini"),
    *("imacros", "in-implib", "include", "init", "just-symbols", "library", "library-path"),
    *("mllvm", "mri-script", "out-implib", "output", "plugin", "plugin-opt", "remap-inputs"),
    *("remap-inputs-file", "reproduce", "retain-symbols-file", "rpath", "rpath-link", "script"),
    *("soname", "specs", "sysroot", "trace-symbol", "undefined", "version-script", "wrap"),
    *("warn-backrefs-exclude", "why-extract"),
}


class Argument(NamedTuple):
    """One word of a command, or one part of a `-Wl,` list."""

    text: str
    is_passed_on: bool
    """The compiler driver hands it to the linker unread, after `-Wl,` or `-Xlinker`."""
    value_of: str
    """The option, without its dashes, whose value this is. Empty for any other argument."""
    following: str
    """The next argument's text."""

    @property
    def option(self) -> str:
        """The name of the option that this is, without its dashes and its `=VALUE`."""
        is_option = self.text.startswith("-") and not self.value_of
        return self.text.lstrip("-").partition("=")[0] if is_option else ""

    @property
    def is_input(self) -> bool:
        return not self.value_of and not self.text.startswith("-")


@dataclass(frozen=True)
class LinkCommand:
    words: tuple[str, ...]
    """With response files expanded. A launcher such as ccache may come before the compiler."""

    @classmethod
    def parse(cls, words: Sequence[str]) -> "LinkCommand":
        if not any("@" in word for word in words):
            return cls(tuple(words))
        from linkorder.link.response_files import expand_response_files

        return cls((words[0], *expand_response_files(words[1:])))

    @cached_property
    def is_bare_linker(self) -> bool:
        """Whether the command starts the linker itself, and not a compiler driver."""
        is_launcher = self.words[1:2] in (("-run",), ("--run",))  # `mold -run cc ...`
        names = map(os.path.basename, (self.words[0], os.path.realpath(self.words[0])))
        return not is_launcher and any(re.fullmatch(_LINKER_NAME, name) for name in names)

    @cached_property
    def output(self) -> Path:
        outputs = [self.words[index][skip:] for index, skip in self._output_words()]
        return Path((self._linker_outputs() or outputs or ["a.out"])[-1])

    @property
    def is_final_link(self) -> bool:
        """Whether it makes a program or a shared library, in a file that we may replace."""
        if not self.is_bare_linker and not _NOT_A_LINK.isdisjoint(self._driver_words()):
            return False
        if os.path.exists(self.output):
            same_name = (path for path in self.inputs if path.endswith(self.output.name))
            is_input = any(map(self.output.samefile, filter(os.path.exists, same_name)))
            if is_input or not self.output.is_file():
                return False
        return not self.has_any(_NOT_A_FINAL_LINK)

    @property
    def is_shared(self) -> bool:
        return self.has_any({"-shared", "--shared", "-Bshareable"})

    @cached_property
    def strips(self) -> bool:
        return any(map(self._is_for_stripping, self.arguments))

    @property
    def separate_debug_file(self) -> Path | None:
        """The file that mold is told to write the symbols and debug information to."""
        for argument in self._options.get("separate-debug-file", [])[-1:]:
            return Path(argument.text.partition("=")[2] or f"{self.output}.dbg")
        return None

    @property
    def search_folders(self) -> list[str]:
        joined = [a.text[2:] for a in self.arguments if a.text.startswith("-L") and a.text[2:]]
        return joined + self.values_of("L") + self.values_of("library-path")

    @property
    def inputs(self) -> list[str]:
        """The objects, archives, scripts and sources that the command names."""
        return [argument.text for argument in self.arguments if argument.is_input]

    @cached_property
    def arguments(self) -> list[Argument]:
        return [argument for _, arguments in self._parsed_words for argument in arguments]

    def has_any(self, texts: Collection[str]) -> bool:
        return any(argument.text in texts and not argument.value_of for argument in self.arguments)

    def values_of(self, option: str) -> list[str]:
        """The values of an option, given with one dash or two, and with `=` or without."""
        return [_value(argument) for argument in self._options.get(option, [])]

    def with_output(self, output: Path) -> "LinkCommand":
        words = list(self.words)
        positions = self._output_words()
        for index, skip in positions:
            words[index] = words[index][:skip] + str(output)
        command = LinkCommand(tuple(words if positions else [*words, "-o", str(output)]))
        return command.with_options("-o", str(output)) if self._linker_outputs() else command

    def with_options(self, *options: str) -> "LinkCommand":
        """Adds linker options at the end, where they override the user's."""
        prefix = [] if self.is_bare_linker else ["-Xlinker"]
        return LinkCommand((*self.words, *(w for option in options for w in [*prefix, option])))

    def with_first(self, *words: str) -> "LinkCommand":
        """Adds words before the user's search folders."""
        at = self.first_link_word
        return LinkCommand((*self.words[:at], *words, *self.words[at:]))

    def with_symbols(self) -> "LinkCommand":
        """The command without the options that strip its output."""
        if not self.strips:
            return self
        return self.edited(lambda each: None if self._is_for_stripping(each) else each.text)

    def without(self, *options: str, flags: Collection[str] = ()) -> "LinkCommand":
        """Drops the linker's `options` with their values, and its `flags`, which have none."""

        def edit(argument: Argument) -> str | None:
            is_named = argument.text in flags or (argument.value_of or argument.option) in options
            is_linkers = argument.is_passed_on or self.is_bare_linker
            return None if is_named and is_linkers else argument.text

        return self.edited(edit)

    def edited(self, edit: Callable[[Argument], str | None]) -> "LinkCommand":
        """Replaces each argument with the text that `edit` returns, or drops it for None."""
        words = [self.words[0]]
        for word, arguments in self._parsed_words:
            texts = [text for argument in arguments if (text := edit(argument)) is not None]
            if word.startswith("-Wl,") and texts == [argument.text for argument in arguments]:
                words.append(word)
            elif arguments[0].is_passed_on:  # A new text may hold a comma.
                words += [part for text in texts for part in ("-Xlinker", text)]
            else:
                words += texts
        return LinkCommand(tuple(words))

    @property
    def first_link_word(self) -> int:
        """The index of the first word that is sure not to belong to a launcher such as ccache."""
        for index, word in enumerate(self.words[1:], start=1):
            if word.startswith(_LINK_WORDS) or word.endswith((".o", ".a")):
                return index
        return len(self.words)

    @cached_property
    def _parsed_words(self) -> list[tuple[str, list[Argument]]]:
        """Each word after the first, other than `-Xlinker`, and the arguments in it."""
        split = []
        for previous, word in zip(self.words, self.words[1:], strict=False):
            if word.startswith("-Wl,"):
                split.append((word, word.split(",")[1:], True))
            elif word != "-Xlinker":
                split.append((word, [word], previous == "-Xlinker"))
        following = iter([text for _, texts, _ in split for text in texts][1:])
        parsed = []
        waiting = ""  # The option whose value comes next.
        for word, texts, is_passed_on in split:
            arguments = []
            for text in texts:
                arguments.append(Argument(text, is_passed_on, waiting, next(following, "")))
                name = text.lstrip("-") if text.startswith("-") and not waiting else ""
                waiting = name if name in _TAKE_A_VALUE else ""
            parsed.append((word, arguments))
        return parsed

    @cached_property
    def _options(self) -> dict[str, list[Argument]]:
        options: dict[str, list[Argument]] = {}
        for argument in self.arguments:
            options.setdefault(argument.option, []).append(argument)
        return options

    def _is_for_stripping(self, argument: Argument) -> bool:
        option = argument.value_of or argument.option
        if option == "z":
            return (argument.text if argument.value_of else argument.following) == "nosectionheader"
        if option == "x":  # To a compiler driver, `-x` names a language.
            return argument.is_passed_on or self.is_bare_linker
        if option in ("S", "strip-debug"):  # mold 1 drops the symbol table too.
            options = (each.text for each in self.arguments if not each.is_input)
            return any("mold" in text for text in (self.words[0], *options))
        return option in _STRIP_OPTIONS or option == "retain-symbols-file"

    def _driver_words(self) -> Iterator[str]:
        for argument in self.arguments:
            # In a launcher such as `TOOL -E env`, the `-E` isn't the compiler's.
            is_launchers = argument.text == "-E" and argument.following in ("env", "time")
            if not (argument.is_passed_on or is_launchers):
                yield argument.text

    def _linker_outputs(self) -> list[str]:
        """Outputs that the driver passes on, which override its own."""
        named = self._options.get("o", []) + self._options.get("output", [])
        return [_value(argument) for argument in named if argument.is_passed_on]

    def _output_words(self) -> list[tuple[int, int]]:
        """The index of each word that names the output, and where in the word the name starts."""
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
                found.append((index, len("-o")))
        return found


def _value(option: Argument) -> str:
    return option.text.partition("=")[2] if "=" in option.text else option.following
