#!/usr/bin/env bash
# Install linkorder, build an example with it, and measure the gain on input that training didn't see.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh demo
PATH=$PWD/.venv/bin:$PATH

linkorder build examples/lisp -B build/demo

cat <<'END'

Now the same interpreter is timed as built without linkorder, on programs that training didn't run.
The row "none" has the compiler's PGO and LTO, which linkorder ran for you, and "auto" adds the
order of functions. A program this small gains from the first; large ones gain from the order too.

END
linkorder compare lisp -B build/demo --algorithm auto --seconds 15 -- \
  '{target}' examples/lisp/programs/library.lisp examples/lisp/programs/unseen.lisp |
  tee build/demo/comparison.txt
echo
grep 'than without linkorder' build/demo/comparison.txt
