"""python harfbuzz_shape.py LIBRARY FONT TEXT: shapes each line, and prints the counts of glyphs."""

import ctypes
import sys
from pathlib import Path
from typing import Any

library, font_file, text_file = sys.argv[1:]
harfbuzz = ctypes.CDLL(library)


def call(name: str, *arguments: object) -> Any:
    function = getattr(harfbuzz, f"hb_{name}")
    function.restype = ctypes.c_void_p
    return ctypes.c_void_p(function(*arguments))


font = call(
    "font_create", call("face_create", call("blob_create_from_file", font_file.encode()), 0)
)
glyphs = missing = 0
for line in Path(text_file).read_bytes().splitlines()[:200]:
    buffer = call("buffer_create")
    call("buffer_add_utf8", buffer, line, len(line), 0, -1)
    call("buffer_guess_segment_properties", buffer)
    call("shape", font, buffer, None, 0)
    count = ctypes.c_uint()
    infos = call("buffer_get_glyph_infos", buffer, ctypes.byref(count))
    words = ctypes.cast(infos, ctypes.POINTER(ctypes.c_uint32))
    glyphs += count.value
    missing += sum(words[5 * index] == 0 for index in range(count.value))
    call("buffer_destroy", buffer)
print(glyphs, missing)
