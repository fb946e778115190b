#!/bin/sh
# Sets up Windows' own Python, with the Windows wheels of our dependencies, to run under Wine.
# It needs Debian on x86-64, and micromamba. Run "make tools" first.
set -eu
top=$PWD/.venv/windows
if ! command -v wine >/dev/null || ! command -v x86_64-w64-mingw32-ld >/dev/null; then
    apt-get update -qq
    apt-get install -y -qq --no-install-recommends wine wine64 binutils-mingw-w64-x86-64 >/dev/null
fi
rm -rf "$top"
CONDA_OVERRIDE_WIN=10 micromamba create --quiet --yes --prefix "$top/python" --platform win-64 \
    --override-channels --channel conda-forge python=3.12
# Wine 8 cannot answer this module's queries, and Python does without it.
rm "$top/python/DLLs/_wmi.pyd"
# Wheels that are written in Rust take their random bytes from a library that Wine 8 lacks.
printf 'EXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$top/random.def"
x86_64-w64-mingw32-ld --shared --entry 0 --output "$top/python/bcryptprimitives.dll" "$top/random.def"

packages=$top/python/Lib/site-packages
.venv/bin/python -m uv --quiet pip install --target "$packages" \
    --python-platform windows --python-version 3.12 --requirements pyproject.toml --extra agent \
    duckdb hypothesis matplotlib pandas pytest pytest-timeout
# Wine 8 has only the older call for the Recycle Bin, which Send2Trash uses without this module.
rm "$packages/send2trash/win/modern.py"
echo "Z:$PWD" >"$packages/checkout.pth"
WINEPREFIX="$top/prefix" WINEDEBUG=-all wine winecfg -v win10 2>/dev/null
# Under Wine, the first import of these takes longer than an agent has to answer.
bash scripts/wine-python.sh -c 'import acp_notebook.builtin.agent, pydantic_ai.models.openai'
