#!/bin/sh
# Lints and type-checks the benchmark's Python. Needs Python 3.11 or later.
set -eu
cd "$(dirname "$0")"
tools="${XDG_CACHE_HOME:-$HOME/.cache}/diskann-bench/venvs/check"
[ -x "$tools/bin/pip" ] || python3 -m venv "$tools"
"$tools/bin/pip" install --quiet -r requirements/check.txt
"$tools/bin/ruff" check --no-cache .
"$tools/bin/ruff" format --no-cache --check .
"$tools/bin/mypy" --cache-dir "$tools/mypy-cache"
