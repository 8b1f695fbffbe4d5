"""A typical use: find the nearest names that sound alike."""

from likeness import common_prefix, levenshtein, rhyme, soundex

NAMES = ["Robert", "Rupert", "Rubin", "Ashcraft", "Ashcroft", "Tymczak", "Smith", "Smyth"]
for typed in NAMES * 50:
    alike = [name for name in NAMES if soundex(name) == soundex(typed)]
    alike.sort(key=lambda name: rhyme(name) != rhyme(typed))
    alike.sort(key=lambda name: -common_prefix(name, typed))
    alike.sort(key=lambda name: levenshtein(name, typed))
