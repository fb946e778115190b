name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  everything:
    name: All tests, Python ${{ matrix.python }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.x"]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: bash .ci/run

  lowest:
    name: The lowest declared versions
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: make tools
      - run: sh scripts/test-lowest.sh

  platforms:
    name: The main paths, ${{ matrix.os }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: python -m pip install ".[agent,lab]" duckdb hypothesis pytest pytest-timeout
      # The tests hold what we send against the schema in the protocol's npm package.
      - run: npm install --no-package-lock --no-audit --no-fund --ignore-scripts
      # The other tests use POSIX shells and signals.
      - run: python -m pytest tests/platforms
      - run: python -m acp_notebook check demo --prompt
      - run: jupyter execute notebooks/quickstart.ipynb notebooks/analysis.ipynb notebooks/journal.ipynb
