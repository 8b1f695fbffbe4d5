"""The sizes that layouts are reckoned in."""

PAGE_SIZE = 4096

_SMALLEST_ROUGH_SIZE = 128


def size_class(size: int) -> int:
    """The nearest power of two, by ratio. Few edits to a function change it."""
    return max(1 << ((size * size).bit_length() >> 1), _SMALLEST_ROUGH_SIZE)
