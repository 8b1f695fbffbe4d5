"""BOLT's profiles: every branch, of which the calls are kept, or else plain samples."""

import re
from functools import cache

from linkorder.profile.formats.source import Source
from linkorder.profile.formats.tally import UNNAMED, Tally
from linkorder.profile.model import Profile
from linkorder.profile.names import numbered_function

# A place is `is_symbol name offset`. Kinds 3 to 5 are those of memory accesses.
_PLACE = r"([0-5]) ([^ ]+) ([0-9a-fA-F]+) "
_BRANCH = re.compile(rf"{_PLACE}{_PLACE}\d+ (\d{{1,20}}) *")
_SAMPLE = re.compile(rf"{_PLACE}(\d{{1,20}}) *")
_MEMORY = re.compile(rf"(?=[3-5]){_PLACE}{_PLACE}\d+ *")
_ESCAPED_SPACE = "\n"  # Stands in for one, since no line has it.


def read_fdata(source: Source) -> Profile:
    tally = Tally()

    @cache
    def number_of(kind: str, name: str) -> int:
        if kind not in "12" or "@plt" in name.lower():
            return UNNAMED
        return tally.number(numbered_function(name.replace(_ESCAPED_SPACE, " ")))

    has_branches = True
    for number, text in source.lines():
        line = text.replace("\\ ", _ESCAPED_SPACE)
        if has_branches and (branch := _BRANCH.fullmatch(line)):
            kind, name, _, to_kind, to_name, to_offset, digits = branch.groups()
            if count := int(digits):
                caller, callee = number_of(kind, name), number_of(to_kind, to_name)
                # Returns and jumps land inside a function.
                if callee != UNNAMED and not to_offset.strip("0"):
                    tally.samples[callee] += count
                    if caller != UNNAMED:
                        tally.calls[caller, callee] += count
        elif not has_branches and (sample := _SAMPLE.fullmatch(line)):
            if (count := int(sample[4])) and (function := number_of(*sample.group(1, 2))) >= 0:
                tally.samples[function] += count
        elif line.partition(" ")[0] == "no_lbr":
            has_branches = False
        elif line.strip() not in ("", "boltedcollection") and not _MEMORY.fullmatch(line):
            rest = "is_symbol to offset mispredictions count" if has_branches else "count"
            raise source.unexpected(f"`is_symbol name offset {rest}`", text, number)
    tally.count_all_as_run()
    return tally.profile()
