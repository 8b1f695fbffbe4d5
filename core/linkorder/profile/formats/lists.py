"""The two formats that people also write by hand: order lists and lld's call-graph text."""

import re
from collections.abc import Iterator

from linkorder.profile.formats.source import Source, without_comment
from linkorder.profile.formats.tally import Tally
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import is_demangled, numbered_function, some_of

_COUNT = re.compile(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}")
_FILE_COMMENT = re.compile(r"# (?:.*/)?([^/]+\.(?:[cC]|cc|cpp|cxx|c\+\+|mm?))")
_SECTION_PREFIX = re.compile(r"\.text\.(?:(?:hot|startup|unlikely|exit)\.)?")
# No symbol has these. They show a table, a pattern or some other file.
_NOT_IN_A_SYMBOL = re.compile(r"""[\s,;"'*=<>|/\x00-\x1f\x7f]""")


def read_order_list(source: Source) -> Profile:
    tally = Tally()
    repeated = []
    for function in _listed(source):
        if function in tally.numbers:
            repeated.append(function.name)
        tally.number(function)
    if repeated:
        source.warn(f"{source.path.name} has {some_of(repeated, 'repeated name')}")
    return Profile(list(tally.numbers), runs=[list(tally.numbers.values())])


def _listed(source: Source) -> Iterator[FunctionId]:
    file = ""
    for number, line in source.lines(by_hand=True):
        if name := without_comment(line).strip():
            if prefix := _SECTION_PREFIX.match(name):
                name = name[prefix.end() :]
            function = numbered_function(name)
            if _NOT_IN_A_SYMBOL.search(function.name) and not is_demangled(name):
                raise source.unexpected("one function name, or `caller callee count`", line, number)
            yield function if function.duplicate else function._replace(file=file)
            file = ""
        elif comment := _FILE_COMMENT.fullmatch(line.strip()):
            file = comment[1]  # How `llvm-profdata order` introduces a static function.


def read_call_graph_text(source: Source) -> Profile:
    tally = Tally()
    numbers: dict[str, int] = {}
    for number, line in source.lines(by_hand=True):
        fields = without_comment(line).split()
        if not fields:
            continue
        if len(fields) != 3 or not _COUNT.fullmatch(fields[2]):
            raise source.unexpected("`caller callee count`", line, number)
        caller, callee, count = fields
        for name in (caller, callee):
            if name not in numbers:
                function = numbered_function(name)
                # In lld, the last object that has a name wins.
                numbers[name] = tally.number(function._replace(duplicate=function.duplicate or -1))
        weight = int(count, 10 if count.isdigit() else 16)
        tally.calls[numbers[caller], numbers[callee]] += weight
    return tally.profile()
