"""Link-time optimisation: keeps the code that one link generates, for the links that follow it.

Functions get their final names and sizes only in code generation, so the probe link has to come
first. The ordered link then runs the same command, which resolves symbols in the same way, and is
handed the code that the probe link generated.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from linkorder.link.command import Argument, LinkCommand
from linkorder.support.files import decode, encode

_RESOLUTION = "-plugin-opt=-fresolution="

# GCC's linker plugin runs `lto-wrapper`, links the objects that it prints, and may delete them.
# This script takes its place. The first time, it runs the real one and copies what that made.
# After that, it lends the copies.
_WRAPPER = """#!/bin/sh
set -e
folder={folder}
if [ -f "$folder/kept" ]; then
  cat "$folder/messages" >&2
  mkdir -p "$folder/lent"
  while IFS= read -r object; do
    lent=$folder/lent/${{object##*/}}
    ln -f "$object" "$lent" 2>/dev/null || cp "$object" "$lent"
    printf '%s\\n' "$lent"
  done <"$folder/kept"
  exit
fi
COLLECT_GCC_OPTIONS="$COLLECT_GCC_OPTIONS '-ffunction-sections'" \\
  {wrapper} "$@" >"$folder/made" 2>"$folder/messages" || {{ cat "$folder/messages" >&2; exit 1; }}
cat "$folder/messages" >&2
number=0
while IFS= read -r object; do
  number=$((number + 1))
  cp "$object" "$folder/$number.ltrans.o"
  printf '%s\\n' "$folder/$number.ltrans.o"
done <"$folder/made" >"$folder/copied"
mv "$folder/copied" "$folder/kept"
cat "$folder/made"
"""


class Lto:
    """A link without LTO, or with a kind that we don't know. Subclasses handle GCC and Clang."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def prepare(self, command: LinkCommand) -> LinkCommand:
        """The command to run."""
        if _RESOLUTION not in command.words:
            return command
        ours = f"{_RESOLUTION}{self.folder / 'resolution'}"
        return command.edited(lambda each: ours if each.text == _RESOLUTION else each.text)

    def keep_objects(self) -> None:
        """Asks that `objects` list all the generated code, even if the user's cache goes unused."""

    def forget_objects(self) -> None:
        """Makes the next link generate its code again."""

    def objects(self) -> list[str]:
        """The generated objects, once a link has run."""
        return []

    def original_names(self) -> dict[str, str]:
        """The compiler's own name for each generated object that later links are given."""
        return {}

    def source_for(self, name: str) -> str:
        """The object that a name in the link map stands for."""
        return name

    def accepts_copy_of(self, source: str) -> bool:
        """Whether `use_copies` can replace this object."""
        return False

    def use_copies(self, copies: Mapping[str, str]) -> None:
        """Gives later links these copies, which are listed by their originals."""


class GccLto(Lto):
    """GCC does LTO whenever an input needs it, so every GCC link gets our `lto-wrapper`."""

    def __init__(self, folder: Path, wrapper: str) -> None:
        super().__init__(folder)
        self._wrapper, self._ours = wrapper, folder / "lto-wrapper"
        script = _WRAPPER.format(folder=shlex.quote(str(folder)), wrapper=shlex.quote(wrapper))
        self._ours.write_bytes(encode(script))
        self._ours.chmod(0o755)

    def prepare(self, command: LinkCommand) -> LinkCommand:
        command = super().prepare(command)
        if not command.is_bare_linker:
            return command.with_first(f"-B{self.folder}/")
        ours = {f"-plugin-opt={self._wrapper}": f"-plugin-opt={self._ours}"}
        return command.edited(lambda argument: ours.get(argument.text, argument.text))

    def forget_objects(self) -> None:
        (self.folder / "kept").unlink(missing_ok=True)

    def objects(self) -> list[str]:
        return self._listed("kept")

    def original_names(self) -> dict[str, str]:
        lent = (str(self.folder / "lent" / os.path.basename(path)) for path in self.objects())
        return dict(zip(lent, self._listed("made"), strict=False))

    def source_for(self, name: str) -> str:
        made, path = list(map(os.path.normpath, self._listed("made"))), os.path.normpath(name)
        return self.objects()[made.index(path)] if path in made else name

    def accepts_copy_of(self, source: str) -> bool:
        return source.startswith(f"{self.folder}/")

    def use_copies(self, copies: Mapping[str, str]) -> None:
        if objects := self.objects():
            listing = "".join(f"{copies.get(path, path)}\n" for path in objects)
            (self.folder / "kept").write_bytes(encode(listing))

    def _listed(self, name: str) -> list[str]:
        listing = self.folder / name
        return decode(listing.read_bytes()).split("\n")[:-1] if listing.exists() else []


class LlvmLto(Lto):
    """ThinLTO's code comes back from a cache. Full LTO has none, so each link generates it."""

    def __init__(self, folder: Path, is_plugin: bool) -> None:
        """`is_plugin` is true for GNU ld, gold and mold, and false for lld."""
        super().__init__(folder)
        self._is_plugin = is_plugin
        self._needs_own_cache = False

    def prepare(self, command: LinkCommand) -> LinkCommand:
        def has_option(name: str) -> bool:
            return any(name in each.text and not each.is_input for each in command.arguments)

        added = []
        if (self._is_plugin or self._needs_own_cache) and not has_option("obj-path="):
            added.append(f"-plugin-opt=obj-path={self.folder / 'lto.o'}")
        if self._needs_own_cache or not has_option("cache-dir"):
            option = "-plugin-opt=cache-dir" if self._is_plugin else "--thinlto-cache-dir"
            added.append(f"{option}={self.folder / 'cache'}")
        return super().prepare(command).with_options(*added)

    def keep_objects(self) -> None:
        self._needs_own_cache = not self._is_plugin

    def forget_objects(self) -> None:
        shutil.rmtree(self.folder / "cache", ignore_errors=True)

    def objects(self) -> list[str]:
        def task_number(path: Path) -> int:
            return int(path.name.removeprefix("lto.o") or 0)

        paths = sorted(self.folder.glob("lto.o*"), key=task_number)
        paths = [path for path in paths if path.stat().st_size]
        if not self._is_plugin:  # lld writes cached objects nowhere else.
            cached = self.folder.glob("cache/llvmcache-*")
            paths += sorted(cached, key=lambda path: (path.stat().st_size, path.name))
        return list(map(str, paths))


def lto_of(linker_command: LinkCommand, folder: Path) -> Lto:
    """The kind of LTO that this command to the linker does, should an input need it."""
    linker, options = linker_command.words[0], linker_command.values_of("plugin-opt")
    if wrapper := next((option for option in options if option.endswith("lto-wrapper")), None):
        return GccLto(folder, wrapper)
    if "lld" in os.path.basename(linker) or (options and _says_it_is_lld(linker)):
        return LlvmLto(folder, is_plugin=False)
    return LlvmLto(folder, is_plugin=True) if options else Lto(folder)


def without_temporaries(command: LinkCommand) -> LinkCommand:
    """Drops the name of the temporary file that GCC gives the linker, which is new each time.

    `Lto.prepare` names a file of our own there.
    """

    def edit(argument: Argument) -> str:
        is_temporary = re.fullmatch(rf"{_RESOLUTION}.*/cc\w{{6}}\.res", argument.text)
        return _RESOLUTION if is_temporary else argument.text

    return command.edited(edit) if command.is_bare_linker else command


def _says_it_is_lld(linker: str) -> bool:
    """Clang offers its plugin to an lld whose name it doesn't know, so the options don't tell."""
    return b"LLD " in subprocess.run([linker, "--version"], capture_output=True).stdout
