# Each target installs what it needs, starting from Python 3.11 or later, a JDK and a C compiler.

PYTHON ?= python3
BIN := .venv/bin
JAR := mstensor/java/mstensor.jar
JAVA_SOURCES := $(shell find java/src java/native -type f) mstensor/_base/version.py scripts/build_java.py
WITH_ADAPTER := scripts/with-adapter
NAGA := $(or $(shell command -v naga),.tools/bin/naga)
ARITHMETIC := $(patsubst %,tests/ops/test_%.py,elementwise reductions) tests/functions/test_quantization.py
FUZZ := tests/backends/gpu/test_attention.py tests/backends/gpu/test_byte_sums.py \
	tests/ops/test_every_op.py tests/engine/test_random_graphs.py
ON_A_CARD := $(addprefix tests/,backends engine functions nn ops optim tensor transforms models/test_engine.py) \
	$(patsubst %,tests/vision/test_%.py,preprocess decode)

.PHONY: soak installs demo test lint test-python test-webgpu test-drivers test-java card bench bench-java setup clean
.PHONY: runtime runtimes publish wheels pins docs

# IMAGE reaches the recipe through the environment, so that no file name is taken for shell text.
demo: export PICTURE := $(value IMAGE)
demo: $(JAR) .venv/model.stamp .venv/packaging.stamp
	javac -cp $(JAR) -d build/demo examples/java/Demo.java examples/java/Edges.java
	$(WITH_ADAPTER) java -Dmstensor.device=gpu -cp "$$($(BIN)/mstensor classpath):build/demo" Demo $${PICTURE:+"$$PICTURE"}
	$(WITH_ADAPTER) java -cp "$$($(BIN)/mstensor classpath):build/demo" Edges examples/java/edges.ms gpu \
		build/demo/edges.png $${PICTURE:+"$$PICTURE"}

# pytest's workers fill two cores. Each later part fills one, so two run at once, after Mesa 26 is installed for both.
test: .venv/docs.stamp lint test-python
	scripts/with-mesa26 true
	$(MAKE) --jobs 2 test-java test-drivers test-webgpu docs

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test-python: setup
	$(WITH_ADAPTER) $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# ONNX Runtime's WebGPU provider needs a newer software driver than Debian's.
test-webgpu: setup
	scripts/with-mesa26 $(BIN)/pytest tests/*/on_webgpu.py

# A second software driver, the compilers of real cards, and the loosest division that WGSL allows them.
test-drivers: setup $(NAGA)
	scripts/with-mesa26 $(BIN)/pytest tests/ops/test_every_op.py -k adapter_agrees
	PATH="$(CURDIR)/.tools/bin:$$PATH" $(WITH_ADAPTER) $(BIN)/pytest tests/drivers/without_a_card.py
	$(WITH_ADAPTER) $(BIN)/pytest -p drivers.loosest_division $(ARITHMETIC) \
		-k 'gpu and (quantization or not (int or bool or float16 or generated or any_axes or passes))'

.tools/bin/naga: | .venv/dev.stamp
	command -v cargo || test -e .tools/rust/bin/cargo || $(BIN)/python scripts/conda_forge.py .tools/rust rust
	PATH="$$PATH:$(CURDIR)/.tools/rust/bin" cargo install --locked --root .tools naga-cli

# All that a hardware GPU can show. It installs packages the first time, and needs no network after that.
card: .venv/dev.stamp .venv/bench.stamp
	$(BIN)/python -c 'from mstensor._backends.gpu import adapters; \
		raise SystemExit(0 if adapters.has_hardware() else "expected a hardware GPU, found none: see mstensor doctor")'
	$(BIN)/pytest $(ON_A_CARD) -k 'not cpu and not paged and not forms'; status=$$?; \
		$(BIN)/python -m benchmarks gpu && exit $$status

test-java: setup
	$(WITH_ADAPTER) scripts/gradle check

# The manual and both references, in build/site. A broken link or an undocumented public name fails it.
# Two runs of Gradle must not share its build folder.
docs: .venv/docs.stamp | $(filter test-java,$(MAKECMDGOALS))
	scripts/gradle --quiet javadoc
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --doctree-dir build/doctrees docs build/site

bench: bench-java .venv/bench.stamp .venv/packaging.stamp .tools/lite
	$(WITH_ADAPTER) $(BIN)/python -m benchmarks

bench-java: setup
	$(WITH_ADAPTER) scripts/gradle --quiet bench

# build/runtime gets a class path that needs no Python, and build/runtime-jars every runtime jar.
runtime: .venv/packaging.stamp
	$(BIN)/python -m tools.runtime jars

runtimes: .venv/packaging.stamp
	$(BIN)/python -m tools.runtime jars --platform all

publish: runtime
	scripts/gradle --quiet publishToMavenLocal

wheels: .venv/packaging.stamp
	$(BIN)/python -m tools.runtime wheels --platform all

pins: .venv/packaging.stamp
	$(BIN)/python -m tools.runtime pins

# Two long checks, which CI leaves out.
soak: setup
	$(WITH_ADAPTER) $(BIN)/pytest --capture=no tests/java/soak.py
	$(BIN)/python tests/models/lite/fuzz.py 1000 30000
	$(WITH_ADAPTER) $(BIN)/pytest --capture=no tests/models/importer/soak.py
	$(WITH_ADAPTER) $(BIN)/pytest --capture=no tests/models/soak.py
	$(WITH_ADAPTER) $(BIN)/pytest tests/vision/soak.py tests/text/soak.py
	FUZZ_ROUNDS=5 $(WITH_ADAPTER) $(BIN)/pytest $(FUZZ) tests/backends/cpu
	FUZZ_ROUNDS=5 scripts/with-mesa26 $(BIN)/pytest $(FUZZ) -k 'not cpu'

installs: setup
	$(WITH_ADAPTER) $(BIN)/pytest --verbose tests/packaging/installs*.py

setup: .venv/dev.stamp $(JAR)

clean:
	rm -rf build dist $(JAR) mstensor/java/_lib

$(JAR): $(JAVA_SOURCES) | .venv/base.stamp
	$(BIN)/python scripts/build_java.py

.venv/base.stamp: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/bench.stamp: .venv/base.stamp
	-$(BIN)/python -m pip install --quiet --editable '.[bench]'
	touch $@

.venv/model.stamp: .venv/base.stamp
	$(BIN)/python -m pip install --quiet --editable '.[model]'
	touch $@

# The real MindSpore Lite needs Python 3.7. Without one of conda's clients, its rows show as missing.
.tools/lite:
	-$(firstword $(shell which micromamba mamba conda) micromamba) create --quiet --yes --prefix $(CURDIR)/$@ --channel conda-forge python=3.7 pip
	-$@/bin/python -m pip install --quiet mindspore-lite==2.0.0 numpy || rm -rf $@

.venv/docs.stamp: .venv/base.stamp
	$(BIN)/python -m pip install --quiet --editable '.[docs]'
	touch $@

.venv/packaging.stamp: .venv/base.stamp
	$(BIN)/python -m pip install --quiet --editable '.[packaging]'
	touch $@

.venv/dev.stamp: .venv/base.stamp
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@
