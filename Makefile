# Every target sets up what it needs: a virtual environment, and CmdStan in the user's cache.
PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
JOBS ?= 2
VENV ?= .venv
RUN = $(VENV)/bin/python -m
DEV = $(VENV)/dev.installed
DOCS = $(VENV)/docs.installed
WHEEL = $(VENV)/wheel.installed
ONE_THREAD = OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1
PYTEST = $(ONE_THREAD) $(RUN) pytest -n $(JOBS) --dist loadfile
# The slowest build comes first. tests/toolchain/test_demo.py checks this list.
DEMO_PROGRAMS = hmm_tv_mixed dcvar_tv_mixed constant_tv_mixed
README_PROGRAMS = hmm_normal dcvar_normal constant_normal

.PHONY: test test-slow lint demo vignettes docs bench calibrate toolchain wheel check-install

test: toolchain
	$(PYTEST) $(ARGS)

test-slow: toolchain
	$(PYTEST) -m slow $(ARGS)

lint: $(DEV)
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy src
	$(VENV)/bin/lint-imports --no-cache

demo: $(VENV)/demo.installed
	$(RUN) dcvar setup --jobs $(JOBS) $(DEMO_PROGRAMS)
	$(VENV)/bin/python examples/demo.py

# `make vignettes ARGS=markets` runs just that one.
vignettes: $(DOCS)
	$(RUN) dcvar setup --jobs $(JOBS)
	$(ONE_THREAD) $(VENV)/bin/python scripts/vignettes.py $(ARGS)

# The site shows the vignettes as they are stored. Open build/site/index.html.
docs: $(DOCS)
	rm -rf build/site
	$(RUN) sphinx --quiet --fail-on-warning --conf-dir docs . build/site

bench: $(DEV)
	$(RUN) benchmarks.run $(ARGS)

# A long statistical run: `make validate-NAME` runs validation/NAME.py.
validate-%: $(DEV)
	$(RUN) validation.$(subst -,_,$*) $(ARGS)

calibrate: validate-calibration

toolchain: $(DEV)
	$(RUN) dcvar setup --headers --jobs $(JOBS) $$(grep -v '^#' tests/programs.txt)

# The wheel goes to dist/. It has every program, or only those in `PROGRAMS="hmm_normal sem_normal"`.
wheel: $(WHEEL)
	$(VENV)/bin/python scripts/build_wheel.py --jobs $(JOBS) $(PROGRAMS)

check-install: $(WHEEL)
	$(VENV)/bin/python .ci/check_install.py $(DEMO_PROGRAMS) $(README_PROGRAMS)

$(VENV)/bin/python:
	@$(PYTHON) -c '' 2>/dev/null || { echo "$(PYTHON) was not found: install it with 'uv python install $(PYTHON_VERSION)' or 'pyenv install $(PYTHON_VERSION)', or set PYTHON=/path/to/python" >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)

# With --no-compile, only the modules that are imported get compiled to bytecode.
$(DEV) $(DOCS) $(WHEEL) $(VENV)/demo.installed: $(VENV)/%.installed: pyproject.toml | $(VENV)/bin/python
	$(RUN) pip install --quiet --no-compile --disable-pip-version-check --editable ".[$*]"
	touch $@
