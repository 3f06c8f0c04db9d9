# One set of flags for building, vetting and linting, so that they share Go's build cache.
export CGO_ENABLED := 0
export GOFLAGS := $(filter-out -trimpath,$(shell go env GOFLAGS)) -trimpath
export PATH := $(CURDIR)/.work/conda/bin:$(PATH)

# sources lists what goes into a binary from one folder, embedded files included.
sources = $(shell find $(1) internal -type f ! -name '*_test.go' ! -name '*.md' ! -path '*/testdata/*') go.mod go.sum build/common.sh

.PHONY: build demo test test32 interop machines soak fuzz bench dist lint dbip data clean
.DELETE_ON_ERROR:

build: bin/geoedge bin/coredns bin/caddy

bin/geoedge: $(call sources,cmd build/packaging) build/geoedge.sh
	build/geoedge.sh $@
	@touch $@

bin/coredns: $(call sources,plugin) build/coredns.sh
	build/coredns.sh $@
	@touch $@

bin/caddy: $(call sources,caddymodule) build/caddy.sh
	build/caddy.sh $@
	@touch $@

# `geoedge deploy` makes these for a server whose system or processor is not this machine's.
bin/linux-%/coredns: $(call sources,plugin) build/coredns.sh
	GOOS=linux GOARCH=$* build/coredns.sh $@
	@touch $@

bin/linux-%/caddy: $(call sources,caddymodule) build/caddy.sh
	GOOS=linux GOARCH=$* build/caddy.sh $@
	@touch $@

demo: build
	go -C test build -o ../bin/demo ./demo
	@exec bin/demo $(if $(filter-out 0,$(ONCE)),-once) $(DB)

test: build
	CGO_ENABLED=1 go test -race ./...
	go -C test test -count=1 -timeout 20m ./e2e/... ./bench

test32:
	GOARCH=386 go test $(addprefix ./caddymodule/internal/,cache httpcache origin store)

interop: build
	go -C test test -count=1 -timeout 20m ./interop/...

machines: build
	build/machine-image.sh .work/machine
	go -C test test -count=1 -timeout 2h -v ./machines $(ARGS)

soak: build
	go -C test build -o ../bin/soak ./soak
	@exec bin/soak $(if $(ROUNDS),-rounds $(ROUNDS))

fuzz:
	build/fuzz.sh $(or $(TIME),30s)

bench: build
	go -C test run ./bench $(ARGS)

dist:
	build/dist.sh dist

lint:
	@unformatted=$$(gofmt -l $$(git ls-files "*.go")); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted"; exit 1; }
	go build -modfile=build/tools/lint.mod -o bin/golangci-lint github.com/golangci/golangci-lint/v2/cmd/golangci-lint
	set -e; for module in . test test/bench/floor; do (cd $$module && go vet ./... && "$(CURDIR)/bin/golangci-lint" run ./...); done
	shellcheck -x $$(git grep -lE '^(#!/bin/(ba)?sh|# shellcheck shell=)')
	go tool -modfile=build/tools/actionlint.mod actionlint build/packaging/github-workflow.yml

dbip:
	build/dbip.sh .work/dbip

data:
	build/datagen/run.sh

clean:
	rm -rf bin dist .work
