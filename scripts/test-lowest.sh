#!/bin/sh
# Runs the tests that need no browser or real agent on the lowest versions that we declare.
# Run "make tools" first.
set -eu
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
uv=".venv/bin/python -m uv --quiet"
$uv venv --python .venv/bin/python "$folder"
$uv pip install --python "$folder/bin/python" --resolution lowest-direct --editable '.[agent,lab]'
# Later versions of pyarrow need numpy 2, and those of xarray a later pandas.
$uv pip install --python "$folder/bin/python" altair 'dask[distributed]' duckdb hypothesis \
    jupyter-console nbval 'pandas==2.1.0' papermill plotly polars 'pyarrow<21' scikit-learn \
    pytest pytest-timeout pytest-xdist xarray

# docs/troubleshooting.md says what the oldest libraries lack.
needs_newer='ipykernel7 or test_completion or test_tab_offers or progress[acp]'
needs_newer="$needs_newer or life_of_a_session or sessions_and_options_through"
# The server of these tests is the new SDK's, and that fixture holds a summary from pandas 3.
needs_newer="$needs_newer or remote_agent[python or test_tls or format_1_replays_in_the_notebook"
# On ipykernel 6 the side panel is not heard while a cell runs.
needs_newer="$needs_newer or (asides and (while_a_cell_runs or leaves_the_users_cell_running))"
# That client is mcp 2's.
needs_newer="$needs_newer or the_official_client_gets"

PATH="$folder/bin:$PATH" python -m pytest -n 4 --dist worksteal -m 'not slow' -k "not ($needs_newer)" \
    --ignore tests/browser --ignore tests/environments --ignore tests/interop \
    --ignore tests/test_packaging.py --ignore tests/teaching/test_course.py \
    --ignore tests/workspace/test_libraries.py "$@"
