#!/bin/sh
# Runs the tests that need no browser or real agent on the newest Python. That is the one that
# NEWEST_PYTHON names, or else conda-forge's, which micromamba installs. Run "make tools" first.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
if [ -z "${NEWEST_PYTHON:-}" ]; then
    micromamba create --quiet --yes --prefix "$folder/python" --override-channels \
        --channel conda-forge python
fi
uv=".venv/bin/python -m uv --quiet"
$uv venv --python "${NEWEST_PYTHON:-$folder/python/bin/python}" "$folder/venv"
$uv pip install --python "$folder/venv/bin/python" --editable '.[dev]'
export OLD_IPYKERNEL="$folder/ipykernel6"
$uv pip install --python "$folder/venv/bin/python" --target "$OLD_IPYKERNEL" --no-deps \
    nest-asyncio 'ipykernel<7'
PATH="$folder/venv/bin:$PATH"
python --version
python -m pytest -n 4 --dist worksteal -m 'not slow' \
    --ignore tests/browser --ignore tests/environments --ignore tests/interop \
    --ignore tests/test_packaging.py "$@"
