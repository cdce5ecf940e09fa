# Every target sets up .venv itself. The pinned frameworks need Python 3.11.
PYTHON ?= python3.11
NEWEST_PYTHON ?= python3.13
BIN := .venv/bin

# The tests start hundreds of interpreters. Bytecode is kept for what they import, not made for
# all that is installed.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo quick test lint installs bench docs browser

demo: .venv/demo.installed
	@$(BIN)/python examples/digits.py

test:
	@$(MAKE) --no-print-directory --jobs 2 lint browser
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

quick: lint
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile -m "not slow"

lint: .venv/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

installs: .venv/dev.installed
	$(BIN)/python -m tests.installs $(PYTHON) $(NEWEST_PYTHON)

bench: .venv/dev.installed .venv/bench.installed
	@$(BIN)/python -m benchmarks $(GROUPS)

docs: .venv/dev.installed .venv/docs.installed
	$(BIN)/unisample reference docs
	rm -rf build/site docs/api
	$(BIN)/sphinx-build --quiet --fail-on-warning docs build/site
	@echo "Open build/site/index.html"

# The reference page is tested in Debian's Chromium and Firefox.
APT := $(if $(filter 0,$(shell id -u)),,sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qq
browser:
	@{ command -v chromedriver && command -v firefox-esr; } >/dev/null || \
		{ $(APT) update && $(APT) install --no-install-recommends chromium chromium-driver firefox-esr >/dev/null; }

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/%.installed: requirements-%.txt requirements-demo.txt pyproject.toml | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(BIN)/python -m pip install --quiet --no-compile --requirement $< --editable .
	@touch $@
