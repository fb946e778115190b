#!/bin/sh
# Installs the agents of tests/agents/offline.json that only the slow tests use, in .venv/agents/bin.
# Those from PyPI need Python 3.12 or later, which uv finds or downloads.
set -eu
if command -v pyenv >/dev/null; then
    for folder in "$(pyenv root)"/versions/*/bin; do PATH="$PATH:$folder"; done
fi
export UV_TOOL_DIR="$PWD/.venv/agents/tools" UV_TOOL_BIN_DIR="$PWD/.venv/agents/bin"
for package in $(sed -n 's/.*"pypi": "\(.*\)".*/\1/p' tests/agents/offline.json); do
    .venv/bin/python -m uv --quiet tool install --python '>=3.12' "$package"
done
# A global install does not read the project's .npmrc, so its date is passed on.
npm_config_before=$(sed -n 's/^before=//p' .npmrc)
export npm_config_before
for package in $(sed -n 's/.*"npm, slow": "\(.*\)".*/\1/p' tests/agents/offline.json); do
    npm install --global --prefix .venv/agents --no-audit --no-fund --loglevel error "$package"
done
