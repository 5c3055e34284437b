TOOLS ?= $(HOME)/.cache/pinner/tools
export PATH := $(TOOLS)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
COMMIT ?= $(shell git rev-parse HEAD 2>/dev/null)
STAMP := pinner.dev/pinner/internal/record/version
# The tags leave out code that pinner never runs. gRPC's trace page alone keeps 14 MB from being dropped.
# The profile is not named default.pgo, or go test and go run would compile every library once more.
PROFILE := cmd/pinner/release.pgo
BUILD := CGO_ENABLED=0 go build -trimpath -tags nomsgpack,grpcnotrace -pgo $(PROFILE) -ldflags '-s -w -X $(STAMP).release=$(VERSION) -X $(STAMP).commit=$(COMMIT)'

.PHONY: build manifests reference dist test race e2e e2e-node bench profile compare soak lint tools node-tools

build:
	$(BUILD) -o bin/pinner ./cmd/pinner

DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
dist:
	scripts/dist.sh '$(DIST)' '$(VERSION)' '$(PLATFORMS)' env $(BUILD)

test:
	go test ./...

# make lint runs go vet. Here it would go through every library once more.
race:
	go test -race -vet=off ./...

# One test: make e2e RUN=TestAdmission
e2e:
	go test -tags e2e -count=1 -timeout 40m -run '$(RUN)' -v ./test/e2e

# Needs root. One step: make e2e-node RUN=Private
# The tests build pinner where there is no network, so its modules are fetched first.
e2e-node:
	go list -deps ./cmd/pinner >/dev/null
	go test -tags e2e -count=1 -timeout 40m -run '/($(RUN))' -v ./test/node -packages '$(abspath $(TOOLS))/guest'

# One part: make bench RUN=Warm. Another webhook: make bench RUN=Other URL=https://…/mutate REGISTRY=host
bench:
	go test -tags e2e -run '^$$' -bench '$(or $(RUN),.)' -benchtime 1x -timeout 60m ./test/bench -url '$(URL)' -registry '$(REGISTRY)' -profiles '$(abspath $(PROFILES))'
	go test -run '^$$' -bench '$(or $(RUN),.)' ./cmd/pinner ./internal/service

# Renews the profile that guides the compiler in a release's build.
profile:
	dir=$$(mktemp -d) && $(MAKE) bench RUN=Warm PROFILES="$$dir" && go tool pprof -proto -output $(PROFILE) "$$dir"/*.prof && rm -r "$$dir"

# One history with pinner and without: make compare SEED=2
compare:
	go test -tags e2e -count=1 -timeout 60m -run TestNeverWorse -v ./test/e2e -decks 19 -pace 2s -seed $(or $(SEED),1)

soak:
	go test -tags e2e -count=1 -timeout 20m -run TestSoak -v ./test/e2e -soak 10m

# golangci-lint caches findings by content but keeps their absolute paths. With a shared cache, a second
# checkout gets the first one's paths, which the exclusions do not match; so each checkout has its own.
lint:
	go vet -tags e2e ./...
	GOLANGCI_LINT_CACHE='$(HOME)/.cache/pinner/lint$(CURDIR)' golangci-lint run
	go mod tidy -diff

tools:
	scripts/install-tools.sh '$(TOOLS)'

node-tools:
	scripts/install-tools.sh '$(TOOLS)' --node

manifests:
	scripts/render.sh
	$(MAKE) reference

reference:
	go test ./cmd/pinner -count=1 -run TestManualReferenceIsCurrent -update
