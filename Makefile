# Thin wrappers around `qiqc`. For example: make train DATA=input MODEL=dcnn ARGS="--epochs 2"
# .python-version names the newest Python that TensorFlow is built for.
PYTHON ?= python$(shell cat .python-version)
KAGGLE_PYTHON ?= python3.12
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.installed
KAGGLE_VENV := .venv-kaggle
KERNEL ?= kernel

SETTINGS = $(if $(CONFIG),--config "$(CONFIG)") $(ARGS)
MODELS = $(addprefix --model ,$(MODEL))
NAMED = $(if $(DATA),--data "$(DATA)")
# With no data named or present there is the demo. A later stage picks up the last command's data instead.
OR_DEMO = $(if $(DATA)$(wildcard input)$(filter --data% --train% --run%,$(ARGS)),$(NAMED),--demo)
OR_LAST = $(if $(wildcard artifacts/qiqc-last.json),$(NAMED),$(OR_DEMO))

.NOTPARALLEL:
.PHONY: run prepare embed train tune-threshold submit search export report compare status doctor clean \
	install test lint bench accuracy kernel kernel-push test-kaggle pin

run: $(READY)
	$(BIN)/qiqc run $(OR_DEMO) $(MODELS) $(SETTINGS)

prepare: $(READY)
	$(BIN)/qiqc prepare $(OR_DEMO) $(SETTINGS)

embed: $(READY)
	$(BIN)/qiqc embed $(OR_LAST) $(SETTINGS)

train tune-threshold submit search: $(READY)
	$(BIN)/qiqc $@ $(OR_LAST) $(MODELS) $(SETTINGS)

report export compare status doctor clean: $(READY)
	$(BIN)/qiqc $@ $(ARGS)

install: $(READY)

$(READY): pyproject.toml constraints.txt .python-version
	@$(PYTHON) --version || { echo "make needs $(PYTHON). Install it, or give its path as PYTHON=."; exit 1; }
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -q -n 2 $(ARGS)

bench: $(READY)
	$(BIN)/python -m scripts.speed.bench $(ARGS)

# One target for each table of docs/accuracy.md, which says what SETS and QUORA hold.
ACCURACY = $(BIN)/python -m scripts.accuracy
NEEDED_SETS = $(or $(SETS),$(error Give the folder of public data sets: make $@ SETS=folder))
QUORA ?= input
SPLIT ?= build/quora-split
GLOVE ?= $(QUORA)/embeddings.zip

accuracy: $(addprefix accuracy-,small-tables competitions quora rivals members half compact vectors pretraining \
	batch-size papers)

accuracy-small-tables: $(READY)
	$(ACCURACY).small_tables $(NEEDED_SETS) $(ARGS)

accuracy-competitions: $(READY)
	$(ACCURACY).competitions build/competitions $(addprefix $(NEEDED_SETS)/kaggle/,disaster-tweets=f1 \
		movie-reviews=accuracy:SentenceId spooky-authors=log-loss jigsaw-sample=auc commonlit=rmse) $(ARGS)

$(SPLIT)/answers.csv: | $(READY)
	$(ACCURACY).split $(QUORA) $(SPLIT)

accuracy-quora: $(SPLIT)/answers.csv
	$(ACCURACY).quora $(SPLIT) $(ARGS)

accuracy-half: $(READY)
	$(ACCURACY).split $(QUORA) $(SPLIT)-half --half-the-labels
	$(ACCURACY).quora $(SPLIT)-half --seeds 0 --recipes="--config competition --model rcnn-pretrained" \
		--recipes="--config competition --model rcnn" $(ARGS)

accuracy-vectors: $(SPLIT)/answers.csv
	$(ACCURACY).quora $(SPLIT) --recipes="--model rcnn" --recipes="--model rcnn --vectors none" \
		--recipes="--model rcnn --vectors hf:sentence-transformers/all-MiniLM-L6-v2" $(ARGS)

accuracy-rivals accuracy-compact: $(SPLIT)/answers.csv
	$(ACCURACY).$(@:accuracy-%=%) $(SPLIT) $(ARGS)

accuracy-members: $(SPLIT)/answers.csv
	$(ACCURACY).members $(SPLIT) $(ARGS)
	$(ACCURACY).quora $(SPLIT) --recipes="--config competition --model rcnn-pretrained --model linear" \
		--recipes="--config competition --model rcnn --model linear"
	$(ACCURACY).quora $(SPLIT) --recipes="--config competition --seeds 3" --seeds 0

accuracy-pretraining: $(READY)
	$(ACCURACY).pretraining $(NEEDED_SETS) $(ARGS)

accuracy-batch-size accuracy-papers: $(READY)
	$(ACCURACY).$(subst -,_,$(@:accuracy-%=%)) $(NEEDED_SETS) $(GLOVE) $(ARGS)

# The `competition` preset is built on Quora's own vectors, so it is the default for Quora alone.
KERNEL_RECIPE = $(if $(COMPETITION),--competition "$(COMPETITION)",$(if $(CONFIG),,--config competition))
SUBMITTING = $(if $(SUBMIT),$(if $(filter file,$(SUBMIT)),--submit-file,--submit))

kernel: $(READY)
	$(if $(OWNER),,$(error Give your Kaggle user name: make $(MAKECMDGOALS) OWNER=name))
	$(BIN)/qiqc kernel --owner "$(OWNER)" --out "$(KERNEL)" $(KERNEL_RECIPE) $(MODELS) $(SETTINGS)

kernel-push: $(if $(OWNER)$(COMPETITION)$(if $(wildcard $(KERNEL)/kernel-metadata.json),,missing),kernel,$(READY))
	PATH="$$PATH:$(abspath $(BIN))" $(BIN)/python scripts/kaggle/push_kernel.py "$(KERNEL)" $(SUBMITTING)

$(KAGGLE_VENV)/.installed: scripts/kaggle/kaggle-floors.txt
	$(KAGGLE_PYTHON) -m venv $(KAGGLE_VENV)
	$(KAGGLE_VENV)/bin/python -m pip install --quiet --requirement $<
	touch $@

test-kaggle: $(READY) $(KAGGLE_VENV)/.installed
	KERNEL_PYTHON="$(abspath $(KAGGLE_VENV))/bin/python" $(BIN)/pytest -q tests/commands/test_kernel.py

pin: $(READY)
	{ echo '# The versions that `make` installs. `make pin` writes this from $(VENV).'; \
	  $(BIN)/python -m pip freeze --exclude-editable; } > constraints.txt
