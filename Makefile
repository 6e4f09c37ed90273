PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
DATA_OPTION := $(if $(DATA),--data "$(DATA)")
# More workers than the two cores, since a test that measures keeps only one busy.
PYTEST := $(BIN)/pytest --numprocesses $(or $(JOBS),3) --dist loadfile --no-loadscope-reorder --benchmark-disable
AGREEMENT := tests/evaluation/peers/test_agreement.py tests/evaluation/peers/test_torchrl_batches.py \
	tests/evaluation/peers/test_torchrl_policies.py
# What `make quick` does not even import.
SLOW := actions bench_core/measure docs/test_examples.py evaluation examples test_views_agree.py \
	bench_cli/test_edit.py bench_cli/test_init.py bench_cli/test_result_commands.py bench_core/workflows/test_deliver.py \
	bench_dashboard/static_site bench_core/analysis/test_frames.py \
	bench_dashboard/test_browser.py bench_dashboard/test_pages.py bench_dashboard/test_server.py \
	rlcore/collectors/test_collection.py rlcore/collectors/test_distributed.py rlcore/losses/test_learning.py

# The tests and the measurements start hundreds of interpreters, which should not each compile the project.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test quick pytest test-peers test-inductor lint format
.PHONY: accuracy replay paired-history history-accuracy shift-accuracy peers fast-paths gpu growth scale exports learn

run: .venv/suite.installed
	$(BIN)/bench compare HEAD~1 --budget 3m -- bench_suite -m quick
	$(BIN)/bench serve $(ARGS)

# mypy keeps only one core busy, so the tests start beside it.
test: .venv/dev.installed .venv-oldest/installed .venv-codspeed/installed
	@$(MAKE) --no-print-directory --jobs 2 --keep-going lint pytest

pytest: .venv/dev.installed .venv-oldest/installed .venv-codspeed/installed
	$(PYTEST) tests bench_suite $(AGREEMENT:%=--ignore %) --compile-backend eager -rsfE $(ARGS)

quick: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(PYTEST) --quick -p no:schemathesis $(addprefix --ignore tests/,$(SLOW)) $(ARGS)

# With CI set, a peer that is missing fails the tests.
test-peers: .venv/dev.installed .venv/peers.installed
	CI=true $(BIN)/pytest -rsfE $(AGREEMENT) $(ARGS)

test-inductor: .venv/dev.installed
	$(BIN)/pytest --benchmark-disable bench_suite -m compiled $(ARGS)

lint: .venv/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/deptry .

format: .venv/dev.installed
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# The programs in evaluation/. ARGS goes to the program, DATA names a folder of outside data, and REPO a repository.
accuracy: .venv/dev.installed
	$(BIN)/python -m evaluation.accuracy $(DATA_OPTION) $(ARGS)

replay: .venv/dev.installed
	$(BIN)/python -m evaluation.commits "$(or $(REPO),.)" $(ARGS)

paired-history: .venv/dev.installed
	$(BIN)/python -m evaluation.paired_history $(ARGS)

history-accuracy: .venv/dev.installed
	$(BIN)/python -m evaluation.history_accuracy $(DATA_OPTION) $(ARGS)

shift-accuracy: .venv/dev.installed
	$(BIN)/python -m evaluation.shift_accuracy --install-otava $(DATA_OPTION) $(ARGS)

peers: .venv/peers.installed
	$(BIN)/python -m evaluation.peers $(ARGS)

fast-paths: .venv/peers.installed
	$(BIN)/python -m evaluation.fast_paths $(ARGS)

gpu: .venv/dev.installed .venv/peers.installed
	$(BIN)/python -m evaluation.gpu $(ARGS)

growth: .venv/dev.installed
	$(BIN)/python -m evaluation.growth
	$(BIN)/python -m evaluation.loss_growth

scale exports learn: .venv/dev.installed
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

# A project that has CodSpeed's plugin and not pytest-benchmark, and tests that are coroutines.
.venv-codspeed/installed:
	$(PYTHON) -m venv .venv-codspeed
	.venv-codspeed/bin/python -m pip install --quiet --constraint constraints.txt \
		pytest pytest-codspeed==5.1.0 pytest-asyncio==1.5.0 "anyio[trio]"
	@touch $@
