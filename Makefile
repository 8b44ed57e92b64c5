TOOLS := internal/tools
DEPLOY := internal/tools/deploy
CLIENT := web/api/testdata/client
VERIFIER := internal/cli/sviximport/testdata/verifier

# Building the tools takes far longer than running them, so only the standard library is fully optimised.
BUILD_TOOL = CGO_CFLAGS=-O0 go build -C $(1) -o $(CURDIR)/$@ -trimpath -ldflags=-s '-gcflags=all=-l -dwarf=false' -gcflags=std=-dwarf=false

.PHONY: bench bench-pages build faults fuzz generate image image-test lint schema test test-tools screenshots

build:
	go build -o bin/waybill ./cmd/waybill

generate: bin/sqlc bin/templ
	bin/sqlc generate -f internal/sqlc.yaml
	bin/templ generate -log-level warn

# Writes migrations/schema.sql. A test fails while it is stale.
schema:
	@.ci/install-services
	go test ./migrations -count=1 -update

lint: bin/golangci-lint bin/sqlc
	bin/sqlc vet -f internal/sqlc.yaml
	bin/golangci-lint run ./...

# The race detector would otherwise have each package sleep for a second as it exits.
test: test-tools
	GORACE=atexit_sleep_ms=0 go test -race -timeout 20m ./...

test-tools:
	@.ci/install-services
	@$(MAKE) -s bin/helm
	@.ci/install-clouds & clouds=$$!; \
		$(MAKE) -s bin/node_modules/.package-lock.json bin/oapi-codegen bin/svix-verifier bin/goreman bin/checkmanifests bin/buildimage; \
		built=$$?; wait $$clouds && exit $$built

bin/node_modules/.package-lock.json: Makefile
	npm install --prefix bin --no-audit --no-fund --no-save axe-core@4.14.1 oidc-provider@9.16.1 standardwebhooks@1.4.2 svix@2.8.0 \
		ajv@8.21.0 ajv-formats@3.0.1 @octokit/webhooks-schemas@7.6.1 @octokit/webhooks-examples@7.6.1
	@touch $@

bin/oapi-codegen: $(CLIENT)/go.sum
	go mod download -C $(CLIENT)
	$(call BUILD_TOOL,$(CLIENT)) github.com/oapi-codegen/oapi-codegen/v2/cmd/oapi-codegen
	@touch $@

bin/svix-verifier: $(VERIFIER)/go.sum $(VERIFIER)/main.go
	$(call BUILD_TOOL,$(VERIFIER)) .
	@touch $@

bin/helm:
	.ci/install-helm

bin/checkmanifests bin/buildimage: $(DEPLOY)/go.sum $(wildcard $(DEPLOY)/*/*.go)
	$(call BUILD_TOOL,$(DEPLOY)) ./$(@F)
	@touch $@

# The container image, built without an engine. It trusts the public authorities, or those in CA_BUNDLE.
IMAGE := waybill:latest
ARCH := $(shell go env GOARCH)
image: bin/buildimage
	CGO_ENABLED=0 GOOS=linux GOARCH=$(ARCH) go build -trimpath -o bin/waybill-static ./cmd/waybill
	bin/buildimage -binary bin/waybill-static -arch $(ARCH) -ca-bundle '$(CA_BUNDLE)' -tag $(IMAGE) -out bin/waybill-image.tar

# Unpacks that image and delivers from it. `make test` does so with the tests' own binary in it.
image-test: image
	@.ci/install-services
	go test ./cmd/waybill/e2e -count=1 -run TestImage -image $(CURDIR)/bin/waybill-image.tar

# Measures the binary against a relay that stores nothing. BENCH picks some of the benchmarks, and BENCH_FLAGS has their flags.
BENCH := .
bench: build
	@.ci/install-services
	go test ./internal/testenv/speed -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h $(BENCH_FLAGS)

# Runs each fuzz target for a minute.
fuzz:
	grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' internal | while IFS=': ' read -r file _ name; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime 1m -fuzzminimizetime 1s || exit; \
	done

# Writes every screen to bin/screenshots, and copies those that the docs show.
screenshots: test-tools
	rm -rf bin/screenshots && mkdir bin/screenshots
	go test ./cmd/waybill/e2e -count=1 -run TestEveryScreen -screenshots $(CURDIR)/bin/screenshots
	for name in delivery overview endpoint-repaired embedded fleet; do cp bin/screenshots/$$name.png docs/; done

# The long fault test. `make test` has a short run of it.
faults: test-tools
	go test ./cmd/waybill/e2e -count=1 -v -timeout 30m -run ThroughFaults -faults.events 100000 -faults.count 50 -faults.rate 500 -faults.crowd 1500

# The portal's figures in docs/performance.md.
bench-pages:
	go test ./web -run '^$$' -bench Pages -benchtime 40x
	go test ./web -run '^$$' -bench RecoveryMemory -benchtime 1x

# The tools have a module of their own, to keep them out of Waybill's dependencies.
bin/sqlc: PACKAGE := github.com/sqlc-dev/sqlc/cmd/sqlc
bin/templ: PACKAGE := github.com/a-h/templ/cmd/templ
bin/golangci-lint: PACKAGE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint
bin/goreman: PACKAGE := github.com/mattn/goreman
bin/typecheck: PACKAGE := ./typecheck
bin/typecheck: $(TOOLS)/typecheck/main.go
bin/sqlc bin/templ bin/golangci-lint bin/goreman bin/typecheck: $(TOOLS)/go.sum
	$(call BUILD_TOOL,$(TOOLS)) $(PACKAGE)
	@touch $@
