# Every target sets up what it needs.
RUN := scripts/in-env
ENV := .env/.built
PEERS := .env-peers/.built
BARE := .env-bare/.built
OLDEST := .env-3.40/.built
WINE := .env-wine/.built
DEBIAN := .env-debian/.built
DATA ?= ../shared/data

.PHONY: help env demo test test-3.40 test-window test-wine test-debian test-wheels test-engine test-zip test-services check zip bench accuracy ranges manual reference screenshots clean

help:
	@echo "make demo       run the main job through qgis_process"
	@echo "make test       run the tests (options in ARGS=...)"
	@echo "make check      run ruff and mypy"
	@echo "make zip        build the plugin's ZIP in build/"
	@echo "make manual     build the manual in help/"
	@echo "make bench      measure against the peers (sections in ARGS=...)"
	@echo "make accuracy   score the default ensemble on independent surveys, other climates and resurveys"
	@echo "make ranges     score the range and its loss against virtual species and an atlas"
	@echo "make screenshots  retake the manual's pictures (Xvfb)"
	@echo "make reference  rewrite docs/reference/tools.md and the bundled graphical models from the code"
	@echo "Slower checks, for before a release; each downloads what it needs:"
	@echo "make test-3.40    run the tests on QGIS 3.40"
	@echo "make test-window  go from the ZIP to a map in a QGIS window without the packages (Xvfb)"
	@echo "make test-wine    run the engine's tests and the installer as Windows programs (Wine)"
	@echo "make test-debian  go from the ZIP to a forecast in Debian 13's QGIS (root, mmdebstrap)"
	@echo "make test-wheels  resolve the packages for Windows and macOS"
	@echo "make test-engine  install the engine from a wheel and from git, and run it"
	@echo "make test-zip     scan the ZIP as the plugin repository does, and check it against Qt 6"
	@echo "make test-services  download from the real GBIF, CHELSA and WorldClim"

env: $(ENV)

$(ENV): environment.yml
	scripts/create-env environment.yml "$(CURDIR)/.env"
	touch $@

$(PEERS): benchmarks/environment.yml
	scripts/create-env benchmarks/environment.yml "$(CURDIR)/.env-peers"
	touch $@

$(BARE): tests/window/environment.yml
	scripts/create-env $< "$(CURDIR)/.env-bare"
	touch $@

$(OLDEST): environment.yml
	mkdir -p build
	sed 's/qgis=.*/qgis=3.40/; s/python=.*/python=3.11/' $< >build/environment-3.40.yml
	scripts/create-env build/environment-3.40.yml "$(CURDIR)/.env-3.40"
	touch $@

$(WINE): scripts/create-wine-env pyproject.toml | $(ENV)
	$<
	touch $@

$(DEBIAN): scripts/create-debian-env
	$<
	touch $@

demo: $(ENV)
	scripts/demo build/demo

test: $(ENV)
	$(RUN) python -m pytest -n 2 $(ARGS)

test-3.40: $(OLDEST)
	SDM_ENV=.env-3.40 $(RUN) python -m pytest -n 2 $(ARGS)

test-window: $(ENV) $(BARE)
	$(RUN) python -m pytest tests/window $(ARGS)

test-wine: $(ENV) $(WINE)
	$(RUN) python -m pytest tests/release/test_release_wine.py
	scripts/in-wine python -u -m pytest $(or $(ARGS),tests/engine tests/robustness tests/sources)

test-debian: $(ENV) $(DEBIAN)
	$(RUN) python -m pytest tests/release/test_release_debian.py $(ARGS)

test-services: $(ENV)
	$(RUN) python -m scripts.check_services

test-wheels test-engine test-zip: test-%: $(ENV)
	$(RUN) python -m pytest tests/release/test_release_$*.py $(ARGS)

check: $(ENV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy

zip: $(ENV)
	scripts/build-zip build

bench: $(ENV) $(PEERS)
	$(RUN) python -m benchmarks --data "$(DATA)" $(ARGS)

accuracy: $(ENV)
	$(RUN) python -m benchmarks --data "$(DATA)" accuracy transfer resurveys

ranges: $(ENV)
	$(RUN) python -m benchmarks.ranges --data "$(DATA)" $(ARGS)

manual: $(ENV)
	scripts/build-manual .

screenshots: $(ENV)
	$(RUN) python -m scripts.screenshots --data "$(DATA)"

reference: $(ENV)
	$(RUN) python -m scripts.graphical_model
	$(RUN) python -m scripts.tool_reference

clean:
	rm -rf build help .profile
