#!/bin/sh
# Runs the tests that need no browser or real agent on the lowest versions that we declare.
# Run "make tools" first.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
uv=".venv/bin/python -m uv --quiet"
$uv venv --python .venv/bin/python "$folder"
$uv pip install --python "$folder/bin/python" --resolution lowest-direct --editable '.[lab]'
$uv pip install --python "$folder/bin/python" \
    hypothesis jupyter-console papermill polars pytest pytest-timeout pytest-xdist
PATH="$folder/bin:$PATH" python -m pytest -n 4 --dist worksteal -k 'not ipykernel7' \
    --ignore tests/browser --ignore tests/interop --ignore tests/test_packaging.py \
    --ignore tests/teaching/test_course.py "$@"
