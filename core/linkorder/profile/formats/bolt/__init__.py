"""BOLT: its profiles in fdata and in YAML, from `perf2bolt` or `llvm-bolt -instrument`."""
