targets:
  checksums:             # A library is trained through a program that uses it.
    algorithm: affinity
    train: "{target:digest} crc32,fnv1a src/checksums.c src/digest.c"
  digest:
    algorithm: startup
    train: "{target} crc32,fnv1a src/digest.c"
