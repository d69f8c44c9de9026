# docs/internals/development.md explains the targets and their variables.

# The same flags everywhere, so that build, test, vet and lint share one build cache.
export CGO_ENABLED := 0
export GOFLAGS := -trimpath

MODULE := github.com/davit/davit
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
COMMIT := $(shell git rev-parse HEAD 2>/dev/null || echo unknown)
# The commit's date, so that the same source gives the same bytes.
DATE := $(shell git log -1 --format=%cI 2>/dev/null || echo unknown)
STAMP := $(MODULE)/internal/base/version
LDFLAGS := -s -w -X $(STAMP).Version=$(VERSION) -X $(STAMP).GitCommit=$(COMMIT) -X $(STAMP).BuildDate=$(DATE)

ARCH ?= $(shell go env GOARCH)
IMAGE ?= davit:dev
# The chart derives the same name from the operator's.
TOOLS_IMAGE ?= $(shell echo '$(IMAGE)' | sed 's/:[^:]*$$/-tools&/')
PKG ?= ./...
TAGS := e2e,full,bench,rebuild,upgrade

CLUSTER := test/cluster/cluster
GO_TEST := hack/summarize $(CLUSTER) with go test -count=1 -timeout=80m
ONLY := $(if $(RUN),-check.f='$(RUN)')
DEMO := CLUSTER_NAME=$${CLUSTER_NAME:-davit-demo} CLUSTER_PORT=$${CLUSTER_PORT:-16451}

.PHONY: build image davit-image release generate verify-generated vet lint lint-scripts test test-race test-full test-upgrade test-rebuild chaos fuzz bench demo demo-down cluster-up cluster-down

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

image: davit-image
	static=$$(hack/tool static $(ARCH)) && \
	go run ./hack/image/write -arch $(ARCH) -tag $(TOOLS_IMAGE) -o dist/davit-tools-image.tar -tools "$$static" dist/linux-$(ARCH)

davit-image:
	GOOS=linux GOARCH=$(ARCH) go build -ldflags '$(LDFLAGS)' -o dist/linux-$(ARCH)/ ./cmd/...
	go run ./hack/image/write -arch $(ARCH) -tag $(IMAGE) -o dist/davit-image.tar dist/linux-$(ARCH)

release:
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' STAMP='$(STAMP)' hack/release

generate:
	"$$(hack/tool controller-gen)" object crd paths=./pkg/apis/... output:crd:dir=internal/base/crds
	go generate ./...

verify-generated:
	hack/unchanged-by $(MAKE) --no-print-directory generate

vet:
	go vet -tags $(TAGS) $(PKG)

# The cache holds each finding with its path, so one from another checkout would miss the exclusions.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/lint
lint: lint-scripts
	"$$(hack/tool golangci-lint)" run $(PKG)
	"$$(hack/tool golangci-lint)" run --config .golangci-style.yml $(PKG)
	"$$(hack/tool conda actionlint actionlint)" .github/workflows/*.yaml

# "make generate" replaces each line with "source", which dash lacks.
lint-scripts:
	find blueprints -name '*.bash' -exec "$$(hack/tool conda shellcheck shellcheck)" --shell=bash --external-sources --source-path=SCRIPTDIR {} +
	find blueprints -name '*.sh' -exec "$$(hack/tool conda shellcheck shellcheck)" --shell=dash --exclude=SC3046,SC3051 --external-sources --source-path=SCRIPTDIR {} +

test:
	$(GO_TEST) -tags e2e $(PKG) $(ONLY) $(ARGS)

# The race detector needs cgo, and so a C compiler.
test-race:
	hack/tool apt gcc=gcc $(if $(filter linux,$(shell go env GOHOSTOS)),/usr/include/stdlib.h=libc6-dev)
	CGO_ENABLED=1 hack/summarize go test -race -count=1 -timeout=40m $(PKG) $(ONLY) $(ARGS)

test-full:
	$(GO_TEST) -tags e2e,full $(PKG) $(ONLY) $(ARGS)
	$(if $(filter ./...,$(PKG)),$(MAKE) --no-print-directory test-upgrade)
	$(if $(filter ./...,$(PKG)),$(MAKE) --no-print-directory test-rebuild)

# The release's operator applies its own CRDs, so nothing may run beside it.
test-upgrade:
	$(GO_TEST) -tags e2e,upgrade ./test/upgrade $(ONLY) $(ARGS)

# These tests destroy the cluster, so nothing may run beside them.
test-rebuild:
	$(GO_TEST) -tags e2e,rebuild ./test/rebuild $(ONLY) $(ARGS)

chaos:
	$(GO_TEST) -tags e2e -v ./test/chaos -runs=$(or $(RUNS),200) -seed=$(or $(SEED),0) $(ARGS)

fuzz:
	go test ./internal/runtime/render -run '^$$' -fuzz FuzzTemplate -fuzztime $(or $(TIME),10m) $(ARGS)

bench:
	$(GO_TEST) -tags e2e,bench -p 1 -v ./test/bench/$(or $(AREA),...) $(ONLY) $(ARGS)

demo: build $(if $(filter local,$(or $(CLUSTER_DRIVER),local)),image,davit-image)
	$(DEMO) IMAGE=$(IMAGE) hack/demo

demo-down:
	$(DEMO) $(CLUSTER) down

cluster-up:
	$(CLUSTER) up

cluster-down:
	$(CLUSTER) down
