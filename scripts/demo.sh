#!/usr/bin/env bash
# Install linkorder, order the CMake example, and show the gain.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh demo
PATH=$PWD/.venv/bin:$PATH
linkorder build examples/cmake -B build/demo
linkorder report -B build/demo
