TARGET := $(or $(CARGO_TARGET_DIR),target)

# End-to-end tests mostly wait, so more of them than there are cores can run at once.
RUST_TEST_THREADS ?= $(shell echo $$(( $$(nproc) * 3 )))

.PHONY: build tools test test-stacked demo sandbox generate bundle image test-image dist test-dist model soak soak-chaos soak-crashes soak-model mutants bench openshift acceptance

build:
	cargo build --workspace --locked

tools:
	@hack/install-tools >/dev/null
	@hack/install-python-packages

# For example: make test TEST_ARGS="--test e2e -- gate::"
TEST_ARGS ?= -- --skip stacked::
test: tools build
	RUST_TEST_THREADS=$(RUST_TEST_THREADS) cargo test --workspace --locked $(TEST_ARGS)

# These run an etcd member and an API server for each master, and so one at a time.
test-stacked: tools build
	cargo test --workspace --locked --test e2e -- stacked::

demo: tools build
	@$(TARGET)/debug/sandbox demo

# For example: make sandbox ARGS="--light --without machine-sets"
sandbox: tools build
	@$(TARGET)/debug/sandbox up $(ARGS)

# Rewrites manifests/crd.yaml, manifests/rendered/, bundle/ and docs/reasons.md. A test fails while they are out of date.
generate: tools build
	@$(TARGET)/debug/generate

# For example: make bundle IMAGE=registry.example.com/quorate:0.3.0
bundle: build
	@$(TARGET)/debug/generate bundle "$(IMAGE)" $(TARGET)/bundle

image:
	hack/build-image

test-image: image build
	QUORATE_IMAGE=$(abspath $(TARGET)/image.tar) cargo test --workspace --locked --test e2e -- --ignored image::

# The command line's archive, the image and their checksums, in target/dist.
dist: image
	hack/build-dist

test-dist: dist tools build
	hack/check-dist

# The real planner in a model of its surroundings. docs/contributing/checks.md has the bounds.
model:
	hack/check-model

# The long runs. docs/contributing/checks.md says how long each part takes.
soak: soak-chaos soak-crashes soak-model

soak-chaos: tools build
	cargo test --workspace --locked --test e2e -- --ignored --nocapture --test-threads=1 chaos::soak

soak-crashes: tools build
	cargo test --workspace --locked --test e2e -- --ignored --nocapture crashes::soak members::

soak-model:
	hack/check-model --soak

# For example: make mutants ARGS=quorum.rs
mutants:
	cargo run --locked --package mutants -- $(ARGS)

# For example: make bench ARGS="--peer path/to/control-plane-machine-set-operator"
# It runs a copy, as a node does. The kernel maps more of a file that the linker has just written.
bench: tools build
	folder=$$(hack/build-static quorate) && install -D $$folder/quorate $(TARGET)/bench/quorate
	QUORATE_BIN=$(abspath $(TARGET))/bench/quorate $(TARGET)/debug/sandbox bench $(ARGS)

# Beside OpenShift's own programs. For example: make openshift PROGRAMS=path/to/folder ARGS="--pace fast resize"
openshift: tools build
	@$(TARGET)/debug/sandbox openshift --programs "$(or $(PROGRAMS),$(error set PROGRAMS to the folder that docs/contributing/openshift.md describes))" --traces $(TARGET)/traces $(ARGS)

# Replaces every master of the current kubeconfig's cluster, after asking. For example: make acceptance SIZE=m6i.2xlarge
acceptance: build
	@QUORATE_BIN=$(TARGET)/debug/quorate hack/acceptance "$(SIZE)"
