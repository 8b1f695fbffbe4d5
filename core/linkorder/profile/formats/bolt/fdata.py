"""BOLT's fdata: a count for every branch, of which we keep the calls, or else plain samples."""

import re
from functools import cache

from linkorder.profile.builder import UNNAMED, ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.model import Profile
from linkorder.profile.names import parse_listed_name

# A place in the code is `kind name offset`. Kinds 1 and 2 are symbols, and 3 to 5 memory accesses.
_PLACE = r"([0-5]) ([^ ]+) ([0-9a-fA-F]+) "
_BRANCH = re.compile(rf"{_PLACE}{_PLACE}\d+ (\d{{1,20}}) *")
_SAMPLE = re.compile(rf"{_PLACE}(\d{{1,20}}) *")
_MEMORY = re.compile(rf"(?=[3-5]){_PLACE}{_PLACE}\d+ *")
_ESCAPED_SPACE = "\n"  # Replaces `\ ` in names, so that only the spaces between fields are left.


def read_fdata(file: ProfileFile) -> Profile:
    builder = ProfileBuilder()

    @cache
    def number_of(kind: str, name: str) -> int:
        if kind not in "12" or "@plt" in name.lower():
            return UNNAMED
        return builder.number(parse_listed_name(name.replace(_ESCAPED_SPACE, " ")))

    has_branches = True
    for number, text in file.lines():
        line = text.replace("\\ ", _ESCAPED_SPACE)
        if has_branches and (branch := _BRANCH.fullmatch(line)):
            kind, name, _, to_kind, to_name, to_offset, digits = branch.groups()
            if count := int(digits):
                caller, callee = number_of(kind, name), number_of(to_kind, to_name)
                # A call lands at offset 0. Returns and jumps land further inside a function.
                if callee != UNNAMED and not to_offset.strip("0"):
                    builder.samples[callee] += count
                    if caller != UNNAMED:
                        builder.calls[caller, callee] += count
        elif not has_branches and (sample := _SAMPLE.fullmatch(line)):
            if (count := int(sample[4])) and (function := number_of(*sample.group(1, 2))) >= 0:
                builder.samples[function] += count
        elif line.partition(" ")[0] == "no_lbr":
            has_branches = False
        elif line.strip() not in ("", "boltedcollection") and not _MEMORY.fullmatch(line):
            rest = "is_symbol to offset mispredictions count" if has_branches else "count"
            raise file.unexpected(f"`is_symbol name offset {rest}`", text, number)
    builder.count_all_as_run()
    return builder.build()
