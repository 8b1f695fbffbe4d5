"""Callgrind's output: exact call counts, and each function's own cost as its samples.

Valgrind's manual specifies the format. Lines such as `fn=` and `cfn=` set the current function
and callee, `calls=` counts calls between the two, and a line of numbers is a cost.
"""

import re
from collections import Counter
from typing import NamedTuple

from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.model import Profile
from linkorder.profile.names import function_in
from linkorder.support import messages

_POSITION_STARTS = frozenset("0123456789+-*")
_COMPRESSED_NAME = re.compile(r"\((\d+)\)(?: +(.*))?")
_COMPRESSED_CONTEXT = re.compile(r"\((\d+)\)(?:'(?:\d+|\(\d+\)))*")
_HEADER = re.compile(r"([a-z]+):(.*)")
# The keys that share one table of name IDs: for objects, source files and functions.
_TABLES = {
    **dict.fromkeys(("ob", "cob"), "ob"),
    **dict.fromkeys(("fl", "fi", "fe", "cfi", "cfl", "jfi"), "fl"),
    **dict.fromkeys(("fn", "cfn", "jfn", "frfn"), "fn"),
}
_IGNORED = {"jump", "jcnd", "rec", "bb", "ln"}
# Rust's lifetimes and characters have apostrophes too, as in `f<&'a T, 'x'>`.
_CONTEXT_SEPARATOR = re.compile(r"(?<![<& ])'(?![>,])")


class _Context(NamedTuple):
    """A function as callgrind names it.

    Its options may append the depth of recursion and the callers to the name: `f'2'g'main`.
    """

    module: str
    file: str
    name: str


def read_callgrind(file: ProfileFile) -> Profile:
    reader = _Reader()
    last = 0
    for last, line in file.lines():
        try:
            reader.read(line)
        except ValueError:
            raise file.unexpected("a line of callgrind's format", line, last) from None
        except _Undefined as error:
            raise file.error(str(error), last) from None
    if reader.in_call or reader.awaits_totals:
        raise file.error("the file is cut off before its `totals:` line", last + 1)
    if reader.undefined:
        names = messages.count(len(reader.undefined), "name")
        file.warn(f"{file.path.name} uses {names} that valgrind left out; omit --mangle-names=no")
    return _profile(reader.costs, reader.calls)


def _profile(costs: Counter[_Context], calls: Counter[tuple[_Context, _Context]]) -> Profile:
    contexts = dict.fromkeys([*costs, *(context for call in calls for context in call)])
    names = _function_names({context.name for context in contexts})
    builder = ProfileBuilder()
    numbers = {}
    for context in contexts:
        source = context.file.replace("???", "")
        if function := function_in(context.module, names[context.name], source):
            numbers[context] = builder.number(function)
            builder.samples[numbers[context]] += costs[context]
    for (caller, callee), count in calls.items():
        if caller in numbers and callee in numbers:
            builder.calls[numbers[caller], numbers[callee]] += count
    return builder.build()


def _function_names(context_names: set[str]) -> dict[str, str]:
    """The function's own name in each context's name.

    Its own name may have apostrophes too. So it ends only where a number or another function of
    the profile follows. Callers outside `--toggle-collect` aren't in the profile, but then nearly
    every name has callers.
    """
    words_of = {name: _CONTEXT_SEPARATOR.split(name) for name in context_names}
    first_words = {words[0] for words in words_of.values()}
    all_have_callers = sum(len(words) > 1 for words in words_of.values()) > 0.8 * len(words_of)
    names = {}
    for name, words in words_of.items():
        ends = (n for n, word in enumerate(words) if n and (word.isdigit() or word in first_words))
        names[name] = "'".join(words[: next(ends, 1 if all_have_callers else len(words))])
    return names


class _Undefined(Exception):
    """A line refers to something that no earlier line defined."""


class _Reader:
    def __init__(self) -> None:
        self.costs: Counter[_Context] = Counter()
        self.calls: Counter[tuple[_Context, _Context]] = Counter()
        self.in_call = False
        self.awaits_totals = False
        self.undefined: set[tuple[str, str]] = set()
        self._from_valgrind = False
        self._positions = 1
        self._names: dict[tuple[str, str], str] = {}
        self._current = {"ob": "", "fl": "", "fi": ""}
        self._called: dict[str, str] = {}
        self._function = _Context("", "", "")

    def read(self, line: str) -> None:
        if line[:1] in _POSITION_STARTS:
            fields = line.split()
            cost = _count(fields[self._positions]) if len(fields) > self._positions else 0
            # The line after `calls=` is the callee's cost, which the callee's own lines repeat.
            if not self.in_call:
                self.costs[self._function] += cost
            self.in_call = False
            return
        key, _, value = line.partition("=")
        if key in _TABLES:
            self._read_name(key, self._expand(_TABLES[key], value.strip()))
        elif key == "calls":
            self._read_call(_count(value.strip().partition(" ")[0]))
        elif header := _HEADER.match(line):
            self._read_header(header[1], header[2].split())
        elif key not in _IGNORED and line.strip() and not line.startswith("#"):
            raise ValueError(line)

    def _read_header(self, key: str, words: list[str]) -> None:
        if key == "positions":
            self._positions = len(words)
        elif key == "creator":
            self._from_valgrind = self.awaits_totals = "".join(words).startswith("callgrind")
        elif key in ("events", "totals"):
            self.awaits_totals = self._from_valgrind and key == "events"

    def _expand(self, table: str, value: str) -> str:
        """The name that `value` stands for: `(id) name` defines an ID, and `(id)` uses it."""
        match = _COMPRESSED_NAME.fullmatch(value)
        if not match:
            return value
        number, name = match.groups()
        if name:
            # With `--compress-mangled`, a context is given by the IDs of its function and callers.
            context = table == "fn" and _COMPRESSED_CONTEXT.fullmatch(name)
            self._names[table, number] = self._name(table, context[1]) if context else name
        return self._name(table, number)

    def _name(self, table: str, number: str) -> str:
        if (table, number) in self._names:
            return self._names[table, number]
        if not self._from_valgrind:
            raise _Undefined(f"the name ({number}) was never defined")
        self.undefined.add((table, number))  # Valgrind forgets some under `--mangle-names=no`.
        return ""

    def _read_name(self, key: str, name: str) -> None:
        current = self._current
        if key == "fn":
            self._function = _Context(current["ob"], current["fl"], name)
            current["fi"] = current["fl"]
        elif key == "ob":
            current["ob"] = name
        elif key == "fl":
            current["fl"] = current["fi"] = name
        elif key in ("fi", "fe"):  # The file of inlined code.
            current["fi"] = name
        elif key.startswith("c"):
            self._called[_TABLES[key]] = name

    def _read_call(self, count: int) -> None:
        called = self._called
        if "fn" not in called:
            raise _Undefined("`calls=` has no `cfn=` before it")
        module, file = called.pop("ob", self._current["ob"]), called.pop("fl", self._current["fi"])
        self.calls[self._function, _Context(module, file, called["fn"])] += count
        self.in_call = True


def _count(text: str) -> int:
    count = int(text, 16 if text.startswith("0x") else 10)
    if not 0 <= count < 2**64:
        raise ValueError(text)
    return count
