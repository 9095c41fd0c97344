# Every target sets up what it needs. Choose the interpreter with: make demo PYTHON=python3.12
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo serve test lint install pins

demo: install
	@$(BIN)/rackproof demo $(ARGS)

serve: install
	@$(BIN)/rackproof serve $(ARGS)

test: install
	@scripts/system-packages browser
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist worksteal $(or $(ARGS),--every-write)

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/djlint templates --check --lint
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install: $(VENV)/installed
	@PYTHON=$(BIN)/python scripts/system-packages pdf

$(VENV)/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Rackproof needs Python 3.11 or later: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/system-packages venv
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --require-hashes --no-deps --requirement requirements.txt
	$(BIN)/pip install --quiet --no-deps --no-build-isolation --editable .
	@touch $@

# Needs uv. The file holds hashes and no addresses, so it installs from any index.
pins:
	uv export --quiet --no-emit-project --no-header --no-annotate --output-file requirements.txt
