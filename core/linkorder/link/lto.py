"""Link-time optimisation: keeps the code that a link generates, for the links that follow it.

Functions get their final names and sizes only in code generation, so a plain link has to come
first. The ordered link then runs the same command, which resolves symbols in the same way, and
is handed the code that is already there.
"""

import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path

from linkorder.link.command import LinkCommand
from linkorder.support.files import decode, encode, map_file

_RESOLUTION = "-plugin-opt=-fresolution="
_LENT = ".lent"
# GCC's plugin runs `lto-wrapper`, links the objects that it prints, and then deletes them.
_WRAPPER = """#!/bin/sh
set -e
folder={folder}
if [ ! -f "$folder/objects" ]; then
  COLLECT_GCC_OPTIONS="$COLLECT_GCC_OPTIONS '-ffunction-sections'" \\
    {wrapper} "$@" >"$folder/made" 2>"$folder/messages" || {{ cat "$folder/messages" >&2; exit 1; }}
  number=0
  while IFS= read -r object; do
    number=$((number + 1))
    mv "$object" "$folder/$number.ltrans.o"
    printf '%s\\n' "$folder/$number.ltrans.o"
  done <"$folder/made" >"$folder/moved"
  mv "$folder/moved" "$folder/objects"
fi
cat "$folder/messages" >&2
while IFS= read -r object; do
  ln -f "$object" "$object{lent}" 2>/dev/null || cp "$object" "$object{lent}"
  printf '%s\\n' "$object{lent}"
done <"$folder/objects"
"""


class Lto:
    """This class is a link without LTO, or with a kind that we don't know."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def prepare(self, command: LinkCommand) -> LinkCommand:
        """The command to run."""
        ours = f"{_RESOLUTION}{self.folder / 'resolution'}"
        return command.edited(lambda word, _: ours if word.startswith(_RESOLUTION) else word)

    def keep_objects(self) -> None:
        """Asks that `objects` be complete, even where that costs the user's cache."""

    def objects(self) -> list[str]:
        """The generated objects, once a link has run."""
        return []

    def source_for(self, name: str) -> str:
        """The kept object for a name in the link map."""
        return name

    def accepts_copy_of(self, source: str) -> bool:
        return False

    def use_copies(self, copies: Mapping[str, str]) -> None:
        """Later links get these copies in place of the generated objects."""


class GccLto(Lto):
    def __init__(self, folder: Path, wrapper: str) -> None:
        super().__init__(folder)
        self._wrapper, self._ours = wrapper, folder / "lto-wrapper"
        script = _WRAPPER.format(
            folder=shlex.quote(str(folder)), wrapper=shlex.quote(wrapper), lent=_LENT
        )
        self._ours.write_bytes(encode(script))
        self._ours.chmod(0o755)

    def prepare(self, command: LinkCommand) -> LinkCommand:
        command = super().prepare(command)
        if not command.is_bare_linker:
            return command.with_first(f"-B{self.folder}/")
        ours = {f"-plugin-opt={self._wrapper}": f"-plugin-opt={self._ours}"}
        return command.edited(lambda word, _: ours.get(word, word))

    def objects(self) -> list[str]:
        listing = self.folder / "objects"
        return decode(listing.read_bytes()).split("\n")[:-1] if listing.exists() else []

    def source_for(self, name: str) -> str:
        return name.removesuffix(_LENT)

    def accepts_copy_of(self, source: str) -> bool:
        return Path(source).parent == self.folder

    def use_copies(self, copies: Mapping[str, str]) -> None:
        if objects := self.objects():
            listing = "".join(f"{copies.get(path, path)}\n" for path in objects)
            (self.folder / "objects").write_bytes(encode(listing))


class LlvmLto(Lto):
    """ThinLTO's code comes back from a cache. Full LTO has none."""

    def __init__(self, folder: Path, is_plugin: bool) -> None:
        super().__init__(folder)
        self._is_plugin = is_plugin
        self._needs_own_cache = False

    def prepare(self, command: LinkCommand) -> LinkCommand:
        options = list(command.options())
        added = []
        needs_objects = self._is_plugin or self._needs_own_cache
        if needs_objects and not any("obj-path" in option for option in options):
            added.append(f"-plugin-opt=obj-path={self.folder / 'lto.o'}")
        if self._needs_own_cache or not any("cache-dir" in option for option in options):
            option = "-plugin-opt=cache-dir" if self._is_plugin else "--thinlto-cache-dir"
            added.append(f"{option}={self.folder / 'cache'}")
        return command.with_options(*added)

    def keep_objects(self) -> None:
        self._needs_own_cache = not self._is_plugin

    def objects(self) -> list[str]:
        paths = sorted(self.folder.glob("lto.o*"), key=lambda path: int(path.name[5:] or 0))
        paths = [path for path in paths if path.stat().st_size]
        if not self._is_plugin:  # lld writes cached objects nowhere else.
            cached = self.folder.glob("cache/llvmcache-*")
            paths += sorted(cached, key=lambda path: (path.stat().st_size, path.name))
        return list(map(str, paths))


def lto_of(command: LinkCommand, folder: Path) -> Lto:
    """Asks the driver what it would run, but only if there is a sign of LTO."""
    driver_options = os.environ.get("COLLECT_GCC_OPTIONS", "")
    is_lto = any(word.startswith("-flto") for word in command.words) or _has_gcc_ir(command)
    if command.is_bare_linker:
        words, is_lto = list(command.words), is_lto or "'-flto" in driver_options
    elif is_lto:
        words = _driver_plan(command)
    else:
        return Lto(folder)
    options = [word.removeprefix("-plugin-opt=") for word in words if "-plugin-opt=" in word]
    if wrapper := next((option for option in options if option.endswith("lto-wrapper")), None):
        return GccLto(folder, wrapper) if is_lto else Lto(folder)
    return LlvmLto(folder, is_plugin="-plugin" in words) if options else Lto(folder)


def without_temporaries(command: LinkCommand) -> LinkCommand:
    """GCC gives the linker a new temporary file each time. `Lto.prepare` names another."""
    return command.edited(lambda word, _: _RESOLUTION if word.startswith(_RESOLUTION) else word)


def _has_gcc_ir(command: LinkCommand) -> bool:
    """GCC does LTO without being told to. The first object speaks for the rest."""
    objects = (w for w in command.words if w.endswith(".o") and "crt" not in os.path.basename(w))
    first = next(filter(os.path.isfile, objects), None)
    return first is not None and map_file(Path(first)).rfind(b".gnu.lto_.opts") >= 0


def _driver_plan(command: LinkCommand) -> list[str]:
    # A few inputs suffice, and all of them might be too long for a command line.
    inputs = [word for word in command.words if word.endswith((".o", ".a"))]
    dropped = set(inputs[100:])
    words = [*command.edited(lambda word, _: None if word in dropped else word).words, "-###"]
    text = decode(subprocess.run(words, capture_output=True).stderr)
    quoted = re.findall(r'"((?:\\.|[^"\\])*)"|(\S+)', text)
    return [bare or re.sub(r"\\(.)", r"\1", inside) for inside, bare in quoted]
