#!/usr/bin/env bash
# test.sh [PYTEST_ARGUMENTS]: install all that the tests need, and run them.
set -euo pipefail
cd "$(dirname "$0")/.."
scripts/setup.sh tests
exec .venv/bin/pytest --quiet --numprocesses=auto --dist=worksteal "$@"
