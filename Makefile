PYTHON ?= python3
# The tests start hundreds of kernels, which would each compile all that they import.
unexport PYTHONDONTWRITEBYTECODE
BIN := .venv/bin
INSTALL := $(BIN)/python -m uv pip install --quiet --python $(BIN)/python
# More workers than cores, since the tests spend much of their time waiting.
PYTEST := $(BIN)/python -m pytest -n 4 --dist worksteal
# 6.29 cannot start on Python 3.15.
OLD_IPYKERNEL := 'ipykernel==6.29.5; python_version < "3.15"' 'ipykernel==6.31.0; python_version >= "3.15"'
# Installing the package builds the extension, and copies it and the kernelspec into .venv.
PACKAGE := pyproject.toml $(wildcard kernelspec/* labextension/.npmrc labextension/*.json labextension/s*/* acp_notebook/views/static/*)

.PHONY: lab test test-all test-windows test-ignoring-case check interop bench screenshot tools all-tools

lab: .venv/.lab ## Open the quickstart notebook
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) notebooks/quickstart.ipynb

test: check ## Every check and all but the slow tests, with the real agents and a real browser
	npm run --silent test
	$(PYTEST) -m "not slow"

test-all: check all-tools ## The same with the slow tests, and then the lowest versions and the newest Python
	npm run --silent test
	$(PYTEST)
	sh scripts/test-lowest.sh
	sh scripts/test-newest.sh

test-windows: .venv/.windows ## The main paths on Windows' own Python, under Wine
	bash scripts/wine-python.sh -m pytest -p no:cacheprovider --timeout 900 tests/platforms

test-ignoring-case: tools ## The main paths on a disk that ignores case
	sh scripts/test-ignoring-case.sh

check: tools ## Lint, types, imports and dependencies
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/windows
	$(BIN)/lint-imports
	$(BIN)/python -m scripts.check_structure
	$(BIN)/deptry acp_notebook
	npm run --silent check

interop: all-tools ## One scenario against each real agent
	$(PYTEST) tests/interop

bench: tools ## The figures of docs/performance.md
	$(BIN)/python -m benchmarks.run

screenshot: tools ## The pictures of the README and the manual
	$(BIN)/python -m scripts.screenshot

tools: .venv/.dev node_modules/.installed
	@sh scripts/get-browser.sh $(BIN)/python

all-tools: tools
	sh scripts/get-more-agents.sh
	sh scripts/get-programs.sh

.venv/.made:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet uv
	touch $@

.venv/.lab: .venv/.made $(PACKAGE)
	$(INSTALL) --reinstall-package acp-notebook --editable '.[lab]'
	touch $@

# The oldest ipykernel that we support goes in a folder of its own, for the tests to start.
# An install goes on without an extension that fails to build, so here the failure is shown.
.venv/.dev: .venv/.made $(PACKAGE)
	$(INSTALL) --reinstall-package acp-notebook --editable '.[dev]'
	test -f labextension/dist/sources.sha256 || { npm --prefix labextension run build; false; }
	$(INSTALL) --target .venv/ipykernel6 --no-deps nest-asyncio $(OLD_IPYKERNEL)
	touch $@

.venv/.windows: pyproject.toml scripts/get-wine.sh | tools
	sh scripts/get-wine.sh
	touch $@

node_modules/.installed: package.json .npmrc
	npm install --no-package-lock --no-audit --no-fund --loglevel error
	touch $@
