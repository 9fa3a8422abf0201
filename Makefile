PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
PIP := $(BIN)/pip
DEMO := $(BIN)/linkdesc --config demo/linkdesc.toml

.PHONY: install demo test test-slow lint

install: .venv/installed

.venv/installed: pyproject.toml $(wildcard requirements/*)
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --constraint requirements/lock.txt --editable ".[celery,spacy,wandb,dev]"
	touch $@

demo: install
	test -f demo/linkdesc.toml || $(DEMO) init --preset sample
	$(DEMO) build
	$(DEMO) describe "The [[crane]] lifted a steel beam onto the roof." "A [[crane]] was wading in the marsh." \
		"[[Mercurio]] gira muy cerca del Sol." "Le [[mercure]] est un métal liquide." "Она играет на [[скрипке]]."
	@echo "The report is demo/data/evaluation_report/report.html. For the asset graph: $(DEMO) ui"

test: install
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

test-slow: install
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile -m slow

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
