"""BOLT's YAML profile, as its option `-w` writes it: each function's blocks, with their calls.

    functions:
      - name: main
        fid: 1
        exec: 4
        blocks:
          - bid: 0
            calls: [ { off: 0x1F, fid: 5, cnt: 10 } ]

A file can have millions of blocks, so it is parsed as a stream and never built as a tree.
"""

from collections import Counter
from collections.abc import Iterator

import yaml

from linkorder.profile.builder import ProfileBuilder
from linkorder.profile.file import ProfileFile
from linkorder.profile.model import Profile
from linkorder.profile.names import parse_listed_name

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_MAX_DEPTH = 16

_FUNCTION = ("functions",)
_BLOCK = ("functions", "blocks")
_CALL = ("functions", "blocks", "calls")


def read_yaml_profile(file: ProfileFile) -> Profile:
    builder = ProfileBuilder()
    numbers: dict[str, int] = {}
    calls: Counter[tuple[int, str]] = Counter()
    # A mapping ends after those inside it, so these wait for their function's name.
    callees: Counter[str] = Counter()
    samples = 0
    for keys, fields, line in _mappings(file):
        if keys == _CALL:
            callees[fields.get("fid", "")] += _count(file, fields, "cnt", line)
        elif keys == _BLOCK:
            samples += _count(file, fields, "events", line)
        elif keys == _FUNCTION:
            if "name" not in fields:
                raise file.error("a function has no `name`", line)
            if "@plt" not in fields["name"].lower():
                number = builder.number(parse_listed_name(fields["name"]))
                numbers[fields.get("fid", "")] = number
                builder.samples[number] += samples or _count(file, fields, "exec", line)
                calls.update({(number, callee): count for callee, count in callees.items()})
            callees, samples = Counter(), 0
    for (caller, callee), count in calls.items():
        if count and callee in numbers:
            builder.calls[caller, numbers[callee]] += count
    builder.count_all_as_run()
    return builder.build()


def _mappings(file: ProfileFile) -> Iterator[tuple[tuple[str, ...], dict[str, str], int]]:
    """Each mapping as it ends: the keys that lead to it, its scalar fields, and its last line."""
    keys: list[str] = []
    """For each open mapping whose next event is a value, that value's key."""
    open_nodes: list[dict[str, str] | None] = []  # None is a sequence.
    expects_key = False
    for event in _events(file):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.CollectionStartEvent):
            if expects_key or len(open_nodes) == _MAX_DEPTH:
                raise file.error("it is YAML, but not a profile of BOLT's", line)
            expects_key = isinstance(event, yaml.MappingStartEvent)
            open_nodes.append({} if expects_key else None)
            continue
        if isinstance(event, yaml.CollectionEndEvent):
            if (fields := open_nodes.pop()) is not None:
                yield tuple(keys), fields, line
        elif not isinstance(event, yaml.NodeEvent):
            continue
        elif expects_key:
            keys.append(getattr(event, "value", ""))
            expects_key = False
            continue
        # A value is complete.
        parent = open_nodes[-1] if open_nodes else None
        expects_key = parent is not None
        if parent is not None:
            parent[keys.pop()] = getattr(event, "value", "")


def _events(file: ProfileFile) -> Iterator[yaml.Event]:
    try:
        with open(file.path, "rb") as stream:
            for event in yaml.parse(stream, _LOADER):
                if isinstance(event, yaml.DocumentEndEvent) and not event.explicit:
                    raise file.error("the file is cut off before its last line, `...`")
                yield event
    except yaml.YAMLError as error:
        raise file.error(f"its YAML is damaged: {' '.join(str(error).split())}") from None


def _count(file: ProfileFile, fields: dict[str, str], key: str, line: int) -> int:
    text = fields.get(key, "0")
    if not (text.isascii() and text.isdigit() and len(text) <= 20):
        raise file.unexpected(f"a count for `{key}`", text, line)
    return int(text)
