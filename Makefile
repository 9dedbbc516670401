# HOPPET, adani and PineAPPL have no builds for a newer Python than that of .python-version.
PYTHON ?= python$(shell cat .python-version)
PRESET ?= nnpdf40
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: demo install test test-cluster test-install test-tutorial test-cuda lint timings benchmark agreement truth docs

# The demo study: results/demo/report.html
demo: $(INSTALLED)
	$(BIN)/multiclosure run demo

install: $(INSTALLED)

# Compiled first, or with PYTHONDONTWRITEBYTECODE set every job would compile the package again.
test: $(INSTALLED)
	$(BIN)/python -m compileall -q src
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# As root, with Debian's slurm-wlm and munge installed, on a machine that is not part of a cluster.
test-cluster: $(INSTALLED)
	$(BIN)/pytest tests/cluster

# Install the wheel into an empty environment, and then the last commit, through git, in its place.
test-install: $(INSTALLED)
	$(BIN)/pytest tests/install

# Run docs/tutorial.ipynb in a Jupyter kernel.
test-tutorial: $(INSTALLED)
	$(BIN)/pytest tests/tutorial

# The CUDA tests and benchmark. Where only torch and numpy are installed, bring the file and use the second line.
test-cuda: $(INSTALLED)
	for study in dis jets; do for preset in nnpdf40 nnpdf41; do \
		$(BIN)/multiclosure benchmark $$study --set model.preset=$$preset --save results/cuda-$$study-$$preset.npz && \
		PYTHONPATH=src $(BIN)/python -m multiclosure.fit.selftest results/cuda-$$study-$$preset.npz || exit; \
	done; done

# Every feature, the profiles of a job and an epoch, and finished replicas. AGAINST=COMMIT times those of that too.
timings: $(INSTALLED)
	$(BIN)/python -m compileall -q src
	$(BIN)/python benchmarks/timings.py $(if $(AGAINST),--against $(AGAINST))

# These two install n3fit into .peer/, with micromamba, mamba or conda.
benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/peer/speed.py

agreement: $(INSTALLED)
	$(BIN)/python benchmarks/peer/agreement.py --preset $(PRESET)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The generated parts of the manual.
docs: $(INSTALLED)
	$(BIN)/python docs/scripts/reference.py
	$(BIN)/python docs/scripts/python_reference.py
	$(BIN)/python docs/scripts/sketches.py
	$(BIN)/python docs/scripts/validation.py

# Refit the built-in truth to the measured data. Afterwards, raise METHOD in storage/keys.py.
truth: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/python tools/refit_truth.py

$(INSTALLED): pyproject.toml constraints.txt
	@test -x $(BIN)/python || $(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 14))' \
		|| { echo "multiclosure needs Python 3.14. Name it, as in: make PYTHON=/path/to/python3.14" >&2; exit 1; }
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -c constraints.txt -e '.[dev]'
	touch $@
