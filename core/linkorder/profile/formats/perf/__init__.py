"""Linux perf: the file `perf.data`, and the text that `perf script` prints for it."""
