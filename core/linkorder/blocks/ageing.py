"""Applies a block layout only to the functions that are still as they were counted.

Block ids belong to one compilation of a function, and Clang accepts wrong ones in silence. So a
file is first compiled without a layout, which shows its functions' fingerprints. If some of them
have a stored layout, it is compiled again with a list of just those. With LTO the link generates
the code, and is run twice in the same way.
"""

import hashlib
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from linkorder.blocks.flags import layout_named_in
from linkorder.blocks.layout_file import lists_folder, read_summary, save_compiler_list
from linkorder.blocks.matching import Definition, definitions_in, matching_orders
from linkorder.blocks.notes import EMPTY_LAYOUT, note_for, take_note
from linkorder.errors import LinkOrderError
from linkorder.link.command import Argument, LinkCommand
from linkorder.link.response_files import write_response_file
from linkorder.support import messages
from linkorder.support.files import remove, write_atomically

_LONGEST_COMMAND = 100_000


def main(words: Sequence[str]) -> int:
    """Runs a compile or link command, and returns its exit status."""
    try:
        command = LinkCommand.parse(words)
        layout = layout_named_in(argument.text for argument in command.arguments)
        if layout is None or "-" in command.words:  # Standard input can't be read twice.
            return _run(LinkCommand(tuple(words)))
        if "-c" in command.words:
            return _compile(command, layout)
        return _run(LinkCommand(tuple(with_current_layout(words))))
    except (LinkOrderError, OSError) as error:
        messages.say(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130


def with_current_layout(words: Sequence[str]) -> list[str]:
    """An LTO link's command, with a list of the unchanged functions in place of the layout."""
    command = LinkCommand.parse(words)
    layout = layout_named_in(argument.text for argument in command.arguments)
    if layout is None:
        return list(words)
    unlisted = _with_list(command, layout, None)
    if not has_functions(layout):
        return list(_with_cache(unlisted, None).words)
    # ThinLTO's cache doesn't know of the map or the list, so each list needs a cache of its own.
    output_hash = hashlib.sha256(bytes(command.output.resolve())).hexdigest()[:16]
    caches = lists_folder(layout) / f"caches-{output_hash}"
    unlisted = _with_cache(unlisted, caches / "unlisted")
    if note := take_note(note_for(str(layout.parent), str(command.output))):
        definitions = [Definition(*fields) for fields in json.loads(note)]
    else:
        definitions = _trial_link(unlisted) or []
    for path in _lists_to_try(layout, definitions):
        cache = caches / path.stem
        listed = _with_cache(_with_list(command, layout, path), cache)
        has_linked = caches / f"{path.stem}.linked"
        if has_linked.exists() or _trial_link(listed) is not None:
            write_atomically(has_linked, "")
            remove(*set(caches.iterdir()) - {cache, has_linked, caches / "unlisted"})
            return list(listed.words)
    return list(unlisted.words)


def _compile(command: LinkCommand, layout: Path) -> int:
    unlisted = _with_list(command, layout, None)
    status = _run(unlisted)
    names_output = command.output.name != "a.out"
    if status or not names_output or not has_functions(layout):
        return status
    is_intact = True
    for path in _lists_to_try(layout, definitions_in(command.output)):
        if _run(_with_list(command, layout, path), quiet=True) == 0:
            return 0
        is_intact = False  # Clang deletes its output when it fails.
    return 0 if is_intact else _run(unlisted, quiet=True)


def _lists_to_try(layout: Path, definitions: list[Definition]) -> Iterator[Path]:
    """Code that subtracts the addresses of two labels assembles only if it isn't split.

    Such code jumps to computed addresses, so the second list keeps those functions whole.
    """
    for split_all in (True, False):
        if orders := matching_orders(layout, definitions, split_all=split_all):
            yield save_compiler_list(layout, orders)


def has_functions(layout: Path) -> bool:
    """Whether the layout has any function. A missing or damaged one gives a warning and False."""
    try:
        return layout.name != EMPTY_LAYOUT and read_summary(layout).functions > 0
    except (LinkOrderError, FileNotFoundError):
        messages.warn(f"{layout} is missing or damaged; run `linkorder build --retrain`")
        return False


def _with_list(command: LinkCommand, layout: Path, path: Path | None) -> LinkCommand:
    """Puts a list in the layout's place. With none the flag is dropped, so ccache still hits."""

    def edit(argument: Argument) -> str | None:
        if layout_named_in([argument.text]) is None:
            return argument.text
        return argument.text.replace(str(layout), str(path)) if path else None

    return command.edited(edit)


def _with_cache(command: LinkCommand, cache: Path | None) -> LinkCommand:
    """Replaces the project's ThinLTO cache."""
    command = command.without("thinlto-cache-dir")
    command = command.edited(lambda each: None if "-opt=cache-dir=" in each.text else each.text)
    is_lld = command.has_any({"--lto-basic-block-address-map"})
    option = "--thinlto-cache-dir" if is_lld else "-plugin-opt=cache-dir"
    return command.with_options(f"{option}={cache}") if cache else command


def _trial_link(command: LinkCommand) -> list[Definition] | None:
    """The functions that a link makes, or None if it fails. The real link will then say why."""
    with tempfile.TemporaryDirectory(dir=command.output.parent, prefix=".linkorder-") as folder:
        trial = Path(folder, command.output.name)
        status = _run(command.with_symbols().with_output(trial), quiet=True)
        return None if status else definitions_in(trial)


def _run(command: LinkCommand, quiet: bool = False) -> int:
    """Returns the exit status. With `quiet`, the command's messages aren't shown."""
    words = list(command.words)
    with tempfile.NamedTemporaryFile(suffix=".rsp") as response:
        if sum(map(len, words)) > _LONGEST_COMMAND:
            first = command.first_link_word
            write_response_file(Path(response.name), words[first:])
            words[first:] = [f"@{response.name}"]
        output = subprocess.DEVNULL if quiet else None
        return subprocess.call(words, stdout=output, stderr=output)
