PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: book serve test test-full lab outputs

book: $(INSTALLED)
	$(BIN)/jupyter-book build . --all --warningiserror --keep-going --quiet
	@echo "Open file://$(CURDIR)/_build/html/index.html in a browser. The playground needs: make serve"

serve: book
	$(BIN)/python -m http.server --bind 127.0.0.1 --directory _build/html

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest --nbval -n 2

test-full: test
	$(BIN)/pytest -m slow tests

lab: $(INSTALLED)
	$(BIN)/jupyter lab book

# Number the chapters' figures, and save their outputs. CHAPTERS=book/02-elbo.ipynb picks one.
CHAPTERS ?= book/*.ipynb
outputs: $(INSTALLED)
	$(BIN)/python tools/captions.py $(CHAPTERS)
	$(BIN)/python tools/save_outputs.py $(CHAPTERS)
	$(BIN)/python tools/draw_cover.py

$(INSTALLED): requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -r requirements.txt
	@touch $@
