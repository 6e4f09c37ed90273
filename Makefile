PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
DATA_OPTION := $(if $(DATA),--data "$(DATA)")

# The tests and the measurements start hundreds of interpreters, which should not each compile the project.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint format accuracy history-accuracy shift-accuracy peers growth scale learn

run: .venv/suite.installed
	$(BIN)/bench compare HEAD~1 --budget 3m -- bench_suite -m quick
	$(BIN)/bench serve $(ARGS)

test: lint .venv-oldest/installed
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry .

format: .venv/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# The programs in evaluation/. ARGS goes to the program, and DATA names a folder of outside data.
accuracy: .venv/dev.installed
	$(BIN)/python -m evaluation.accuracy $(DATA_OPTION) $(ARGS)

history-accuracy: .venv/dev.installed
	$(BIN)/python -m evaluation.history_accuracy $(DATA_OPTION) $(ARGS)

shift-accuracy: .venv/dev.installed
	$(BIN)/python -m evaluation.shift_accuracy --install-otava $(DATA_OPTION) $(ARGS)

peers: .venv/peers.installed
	$(BIN)/python -m evaluation.peers $(ARGS)

growth: .venv/dev.installed
	$(BIN)/python -m evaluation.growth
	$(BIN)/python -m evaluation.loss_growth

scale learn: .venv/dev.installed
	$(BIN)/python -m evaluation.$@ $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/suite.installed .venv/dev.installed: .venv/%.installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv; the first time takes a few minutes."
	$(INSTALL) --editable ".[$*]"
	@touch $@

.venv/peers.installed: evaluation/requirements.txt .venv/suite.installed
	$(INSTALL) --requirement $<
	@touch $@

# The oldest pytest-benchmark that a measured project may have.
.venv-oldest/installed:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install --quiet pytest==7.4.4 pytest-benchmark==4.0.0
	@touch $@
