# Each target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
C_SOURCES := $(wildcard accel/cpu/*build*.py accel/cpu/src/*.[ch] accel/cpu/src/*/*.[ch])

BACKEND ?= cpu
BACKENDS ?= reference cpu
PYTHONS ?= python3.11 python3.13
# Two workers fill two cores, so threads that spin would only slow each other.
PYTEST := OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive $(BIN)/python -m pytest --numprocesses 2 --dist worksteal
CLIENTS := .clients
BENCH := .bench

.PHONY: test test-python test-cpu test-opencl test-long lint docs demo clients interop record bench bench-cpu \
  bench-opencl conform-deep faults neon sanitize sanitize-full spoil fuzz kills scale installs clean

test: test-python test-cpu test-opencl sanitize

test-python: $(VENV)/dev.stamp
	$(PYTEST) -m 'not long'

test-cpu: $(VENV)/dev.stamp
	$(BIN)/reffluid conform --backend cpu

# PoCL is slow, so this has fewer examples, and leaves out what mostly checks the reference.
test-opencl: $(VENV)/dev.stamp
	$(BIN)/reffluid conform --backend opencl --examples 2 --exclude 'reference/*' 'recorded/*'

# What `test` leaves out for the sake of time.
test-long: $(VENV)/dev.stamp
	$(PYTEST) -m long
	$(BIN)/reffluid conform --backend opencl

# The C code under AddressSanitizer and UBSan: every kernel, or the quick profile at each SIMD level.
sanitize: $(VENV)/dev.stamp
	$(BIN)/python tests/sanitize/sanitize.py quick

sanitize-full: $(VENV)/dev.stamp
	$(BIN)/python tests/sanitize/sanitize.py full

# Spoils the inputs of every op and of generated programs, one at a time.
spoil: $(VENV)/dev.stamp
	$(BIN)/python tests/spoiling.py --backend cpu
	$(BIN)/python tests/spoiling.py --backend opencl --examples 1 --seed 2

# Fuzzes each reader of files for a minute, then runs malformed programs under the sanitizers.
fuzz: $(VENV)/dev.stamp
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --target build/atheris atheris==3.0.0
	set -e; for reader in tensors checkpoint program; do PYTHONPATH=build/atheris \
	  $(BIN)/python tests/fuzz/fuzz.py $$reader build/fuzz -max_total_time=60; done
	$(BIN)/python tests/sanitize/sanitize.py run tests/fuzz/runs.py

# Kills each kind of save at random moments.
kills: $(VENV)/dev.stamp
	$(BIN)/python tests/fuzz/kills.py

# Time and memory at ten times the size, and memory over 10,000 steps.
scale: $(VENV)/dev.stamp
	$(BIN)/python tests/scale/growth.py
	$(BIN)/python tests/scale/steadiness.py

# Installs the sdist, the wheel and a git URL on each of PYTHONS, the oldest first, and uses them.
installs:
	$(PYTHON) tests/install/check.py $(PYTHONS)

conform-deep: $(VENV)/dev.stamp
	$(BIN)/reffluid conform --backend $(BACKEND) --profile deep

# Plants faults in a copy of the sources, one at a time. The quick profile must catch them all.
faults: $(VENV)/dev.stamp
	$(BIN)/python tests/faults/plant.py

# The NEON kernels, under emulation. ARM is a folder with a Python 3.11 for aarch64.
neon: $(VENV)/dev.stamp
	$(if $(ARM),,$(error say where a Python for aarch64 is: make neon ARM=path/to/prefix))
	$(BIN)/python tests/neon/emulate.py $(ARM) --examples 2 --only 'op/*/gradient' \
	  op/crf_decoding op/chunk_eval op/beam_search op/reduce_any program/threads

lint: $(VENV)/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# Remakes docs/ops from the op records, and docs/layers.md from the recorded samples.
docs: $(VENV)/dev.stamp
	$(BIN)/python docs/op_pages.py
	$(BIN)/python docs/layer_table.py

demo: $(VENV)/examples.stamp $(if $(filter opencl,$(BACKEND)),$(VENV)/opencl.stamp)
	$(BIN)/python examples/g2p.py --backend $(BACKEND)

# Unmodified jieba and LAC against what they gave on Fluid 1.8.5. Downloads 84 MB once.
clients: export PYTHONPATH := $(CLIENTS)/jieba-0.42.1:$(CLIENTS)/LAC-2.1.2
clients: $(VENV)/dev.stamp $(CLIENTS)/unpacked.stamp
	set -e; for backend in $(BACKENDS); do \
	  echo "== $$backend"; run="$(BIN)/python -m reffluid run --backend $$backend"; \
	  $$run tests/clients/check_clients.py jieba tests/clients/jieba.json; \
	  $$run tests/clients/check_clients.py lac tests/clients/lac.json; \
	  $$run tests/clients/check_lac_training.py; \
	done

# pip runs each setup.py even to download it, and LAC's needs a setuptools with pkg_resources.
$(CLIENTS)/unpacked.stamp: tests/clients/requirements.txt
	$(PYTHON) -m venv $(CLIENTS)/venv
	$(CLIENTS)/venv/bin/python -m pip install --quiet --disable-pip-version-check "setuptools<80" wheel
	$(CLIENTS)/venv/bin/python -m pip download --quiet --disable-pip-version-check \
	  --no-deps --no-build-isolation --dest $(CLIENTS) --requirement $<
	set -e; for archive in $(CLIENTS)/*.tar.gz; do tar -xzf $$archive -C $(CLIENTS); done
	touch $@

# Saved models, both ways. FLUID is a Python that has paddlepaddle 1.8.5.
interop: $(VENV)/dev.stamp
	$(if $(FLUID),,$(error say which Python has Fluid 1.8.5: make interop FLUID=path/to/python))
	$(FLUID) tests/interop/exchange.py write tests/interop/saved_by_fluid
	$(BIN)/python -m reffluid run tests/interop/exchange.py check tests/interop/saved_by_fluid
	$(BIN)/python -m reffluid run tests/interop/exchange.py write build/saved_by_reffluid
	$(FLUID) tests/interop/exchange.py check build/saved_by_reffluid
	$(FLUID) tests/interop/exchange_control_flow.py write tests/interop/control_flow_by_fluid
	$(BIN)/python -m reffluid run tests/interop/exchange_control_flow.py check tests/interop/control_flow_by_fluid
	$(BIN)/python -m reffluid run tests/interop/exchange_control_flow.py write build/control_flow_by_reffluid
	$(FLUID) tests/interop/exchange_control_flow.py check build/control_flow_by_reffluid

# Remakes conformance/recorded/results. FLUID is a Python that has paddlepaddle 1.8.5.
record:
	$(if $(FLUID),,$(error say which Python has Fluid 1.8.5: make record FLUID=path/to/python))
	$(FLUID) -m conformance.recorded
	$(FLUID) tests/samples/scriptkit.py

# The benchmarks against Fluid 1.8.5 and PyTorch. WORKLOADS may name some of them.
bench: bench-$(BACKEND)

bench-cpu: $(VENV)/dev.stamp $(CLIENTS)/unpacked.stamp $(BENCH)/torch.stamp
	$(if $(FLUID),,$(error say which Python has Fluid 1.8.5: make bench FLUID=path/to/python))
	mkdir -p build
	$(BIN)/python examples/benchmarks/compare.py --fluid $(FLUID) --torch $(BENCH)/bin/python \
	  --lac $(CLIENTS)/LAC-2.1.2 --json build/benchmarks.json --chart build/benchmarks.svg $(WORKLOADS)

# The peer is PyTorch on CUDA if there is an NVIDIA GPU, and otherwise Fluid.
bench-opencl: $(VENV)/dev.stamp $(BENCH)/torch.stamp
	mkdir -p build
	$(BIN)/python examples/benchmarks/compare_opencl.py $(if $(FLUID),--fluid $(FLUID)) \
	  --torch $(BENCH)/bin/python --json build/benchmarks-opencl.json $(WORKLOADS)

$(BENCH)/torch.stamp:
	$(PYTHON) -m venv $(BENCH)
	$(BENCH)/bin/python -m pip install --quiet --disable-pip-version-check torch==2.13.0 numpy
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The stem is the extra to install.
$(VENV)/%.stamp: pyproject.toml setup.py $(C_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[$*]"
	touch $@

clean:
	rm -rf $(VENV) $(CLIENTS) $(BENCH) conform-failures build *.egg-info accel/cpu/*.so
