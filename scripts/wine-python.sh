#!/usr/bin/env bash
# Runs the Python of scripts/get-wine.sh with these arguments, in a clean environment.
set -euo pipefail
top=$(cd "$(dirname "$0")/.." && pwd)/.venv/windows
mkdir -p "$top/home"
# Microsoft's C library, which comes with that Python, has functions that numpy needs.
# The output goes through a pipe, since under Wine Python cannot start with a file as its stdout.
env -i HOME="$top/home" PATH=/usr/bin:/bin LANG=C.UTF-8 WINEDEBUG=-all \
    WINEPREFIX="$top/prefix" WINEPATH="Z:$top/python" WINEDLLOVERRIDES='ucrtbase=n,b;winedbg.exe=d' \
    wine "$top/python/python.exe" "$@" </dev/null 2>&1 | cat
