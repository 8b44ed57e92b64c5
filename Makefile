TOOLS := internal/tools

.PHONY: build generate lint test

build:
	go build -o bin/waybill ./cmd/waybill

generate: bin/sqlc bin/templ
	cd internal/store && ../../bin/sqlc generate
	bin/templ generate -log-level warn

lint: bin/golangci-lint
	bin/golangci-lint run ./...

test:
	@.ci/install-services
	go test -race ./...

# The tools have a module of their own, to keep them out of Waybill's dependencies.
bin/sqlc: PACKAGE := github.com/sqlc-dev/sqlc/cmd/sqlc
bin/templ: PACKAGE := github.com/a-h/templ/cmd/templ
bin/golangci-lint: PACKAGE := github.com/golangci/golangci-lint/v2/cmd/golangci-lint
bin/sqlc bin/templ bin/golangci-lint: $(TOOLS)/go.sum
	go build -C $(TOOLS) -o ../../$@ $(PACKAGE)
	@touch $@
