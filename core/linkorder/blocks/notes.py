"""Lets `linkorder build` compile each file only once in each of its two builds.

A note is a file for each object. The counting build creates it empty. The stage reads the object,
and writes the path of the list that fits it into the note. The next compile reads the note and
deletes it. That is safe because no source changes between the two builds.

This runs for every compile, so it imports only `os`. Other commands are left to `ageing`.
"""

import os

LIST_OPTION = "-fbasic-block-sections=list="
EMPTY_LAYOUT = "layout-0000000000000000.txt"
"""The name of the counting build's layout, which has no functions."""
NO_LIST = b"-"
"""The note of an object that has no hot code."""


def notes_folder(blocks_folder: str) -> str:
    return os.path.join(blocks_folder, "notes")


def note_for(blocks_folder: str, output: str) -> str:
    """The notes mirror the absolute paths of the objects and binaries that they are about."""
    return notes_folder(blocks_folder) + os.path.realpath(output)


def compile_by_note(words: list[str]) -> bool:
    """True if the command has been run, and succeeded. It may also replace this process."""
    flags = [word for word in words if word.startswith(LIST_OPTION) and "/layout-" in word]
    if not flags or "-c" not in words or "-o" not in words[:-1]:
        return False
    blocks_folder = os.path.dirname(flags[0].removeprefix(LIST_OPTION))
    if not os.path.isdir(notes_folder(blocks_folder)):
        return False
    note = note_for(blocks_folder, words[words.index("-o") + 1])
    if flags[0].endswith(EMPTY_LAYOUT):
        os.makedirs(os.path.dirname(note), exist_ok=True)
        open(note, "wb").close()
        os.execvp(words[0], words)
    if not (content := take_note(note)):
        return False
    others = [word for word in words if word not in flags]
    if content == NO_LIST:
        os.execvp(others[0], others)
    listed = LIST_OPTION + os.fsdecode(content)
    return _succeeds([listed if word in flags else word for word in words])


def take_note(note: str) -> bytes:
    """Reads and deletes a note, so that one left by a killed build is used at most once."""
    if not os.path.isfile(note):
        return b""
    with open(note, "rb") as file:
        os.unlink(note)
        return file.read()


def _succeeds(words: list[str]) -> bool:
    """Errors aren't shown, because `ageing` will try again in other ways."""
    reading, writing = os.pipe()
    redirect = [(os.POSIX_SPAWN_DUP2, writing, 2)]
    process = os.posix_spawnp(words[0], words, os.environ, file_actions=redirect)
    os.close(writing)
    with open(reading, "rb") as pipe:
        warnings = pipe.read()
    if os.waitpid(process, 0)[1]:
        return False
    with open(2, "wb", closefd=False) as errors:
        errors.write(warnings)
    return True
