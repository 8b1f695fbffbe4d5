"""The lines of `caller callee count` that lld reads with `--call-graph-ordering-file`."""

import re
from functools import cache

from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.file import ProfileFile, without_comment
from linkorder.profile.model import LAST_DUPLICATE, Profile
from linkorder.profile.names import parse_listed_name

_COUNT = re.compile(r"0[xX][0-9a-fA-F]{1,16}|[0-9]{1,20}")


def read_call_graph_text(file: ProfileFile) -> Profile:
    builder = ProfileBuilder()

    @cache
    def number_of(name: str) -> int:
        function = parse_listed_name(name)
        # As in lld, a name that several objects define means the one in the last object.
        return builder.number(function._replace(duplicate=function.duplicate or LAST_DUPLICATE))

    for number, line in file.lines(by_hand=True):
        fields = without_comment(line).split()
        if not fields:
            continue
        if len(fields) != 3 or not _COUNT.fullmatch(fields[2]):
            raise file.unexpected("`caller callee count`", line, number)
        caller, callee, count = fields
        weight = int(count, 10 if count.isdigit() else 16)
        builder.calls[number_of(caller), number_of(callee)] += weight
    return builder.build()
