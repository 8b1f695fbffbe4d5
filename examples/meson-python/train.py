"""A typical use, with the modules in the build folder: find the nearest names that sound alike."""

import sys
from importlib import import_module

sys.path.insert(0, sys.argv[1])
distance, sound = import_module("_distance"), import_module("_sound")

NAMES = ["Robert", "Rupert", "Rubin", "Ashcraft", "Ashcroft", "Tymczak", "Smith", "Smyth"]
for typed in NAMES * 50:
    alike = [name for name in NAMES if sound.soundex(name) == sound.soundex(typed)]
    alike.sort(key=lambda name: sound.rhyme(name) != sound.rhyme(typed))
    alike.sort(key=lambda name: -distance.common_prefix(name, typed))
    alike.sort(key=lambda name: distance.levenshtein(name, typed))
