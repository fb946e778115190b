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
PACKAGE := pyproject.toml $(wildcard kernelspec/* labextension/*.json labextension/s*/* acp_notebook/views/static/*)

.PHONY: lab test check interop bench screenshot tools

lab: .venv/.lab ## Open the quickstart notebook
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) notebooks/quickstart.ipynb

test: check ## Every check and test, with the real agents and a real browser
	$(PYTEST)

check: tools ## Lint and types
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent check

interop: tools ## One scenario against OpenCode, Claude, Codex and Gemini
	$(PYTEST) tests/interop

bench: tools ## The figures of docs/performance.md
	$(BIN)/python -m benchmarks.run

screenshot: tools ## The README's picture
	$(BIN)/python -m scripts.screenshot

tools: .venv/.dev node_modules/.installed
	@sh scripts/get-browser.sh $(BIN)/python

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

node_modules/.installed: package.json
	npm install --no-package-lock --no-audit --no-fund --loglevel error
	touch $@
