"""How alike two words look or sound."""

from likeness._distance import common_prefix, hamming, levenshtein
from likeness._sound import rhyme, skeleton, soundex

__all__ = ["common_prefix", "hamming", "levenshtein", "rhyme", "skeleton", "soundex"]
