"""An order list: one function a line, as lld, gold, BOLT and `llvm-profdata order` use them."""

import re
from collections.abc import Iterator

from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.file import ProfileFile, without_comment
from linkorder.profile.model import FunctionId, Profile
from linkorder.profile.names import (
    SECTION_PREFIX,
    count_with_examples,
    is_demangled,
    is_wildcard,
    parse_listed_name,
)

# `llvm-profdata order` writes a static function's source file in a comment on the line before.
_FILE_COMMENT = re.compile(r"# (?:.*/)?([^/]+\.(?:[cC]|cc|cpp|cxx|c\+\+|mm?))")
# No symbol has these characters, so they show that the file is something else, such as a table.
_NOT_IN_A_SYMBOL = re.compile(r"""^'|[\s,;"=<>|/\x00-\x1f\x7f]""")


def read_order_list(file: ProfileFile) -> Profile:
    builder = ProfileBuilder()
    repeated = []
    for function in _listed_functions(file):
        if function in builder.numbers:
            repeated.append(function.name)
        builder.number(function)
    if not builder.numbers:
        raise file.error("it names no functions")
    if repeated:
        file.warn(f"{file.path.name} has {count_with_examples(repeated, 'repeated name')}")
    return Profile(list(builder.numbers), runs=[list(builder.numbers.values())])


def _listed_functions(file: ProfileFile) -> Iterator[FunctionId]:
    source_file = ""
    for number, line in file.lines(by_hand=True):
        if name := without_comment(line).strip():
            # A pattern stays whole until there is a program to match it with.
            bare = name if is_wildcard(name) else SECTION_PREFIX.sub("", name)
            function = parse_listed_name(bare)
            if _NOT_IN_A_SYMBOL.search(function.name) and not is_demangled(name):
                raise file.unexpected("one function name, or `caller callee count`", line, number)
            yield (
                function
                if function.duplicate or function.file
                else function._replace(file=source_file)
            )
            source_file = ""
        elif comment := _FILE_COMMENT.fullmatch(line.strip()):
            source_file = comment[1]
