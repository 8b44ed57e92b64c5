version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
    - wastedassign
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    # SQL outside the .sql files would escape the rule in internal/sqlc.yaml.
    forbidigo:
      analyze-types: true
      forbid:
        - pattern: ^(pgx|pgxpool|pgconn|sql|store|queries)\.\w+\.(Exec|Query|SendBatch|CopyFrom|Prepare)\w*$
          msg: write SQL in a .sql file; only internal/sendqueue may write owed_sends
    # Imports point one way: cmd to web to views and internal. Within internal the
    # order is base, webhook, platform, store, identity, sendqueue, catalog, delivery, report, jobs, cli.
    depguard:
      rules:
        base:
          files: ["${base-path}/internal/base/**", "!$test"]
          list-mode: lax
          deny: &internal [{ pkg: github.com/waybill-project/waybill/internal/, desc: "a group imports only the groups before it; see docs/architecture.md" }]
          allow:
            - github.com/waybill-project/waybill/internal/base
        webhook:
          files: ["${base-path}/internal/webhook/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/waybill-project/waybill/internal/base
            - github.com/waybill-project/waybill/internal/webhook
        platform:
          files: ["${base-path}/internal/platform/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/waybill-project/waybill/internal/base
            - github.com/waybill-project/waybill/internal/webhook
            - github.com/waybill-project/waybill/internal/platform
        store:
          files: ["${base-path}/internal/store/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/waybill-project/waybill/internal/base
            - github.com/waybill-project/waybill/internal/webhook
            - github.com/waybill-project/waybill/internal/platform
            - github.com/waybill-project/waybill/internal/store
        identity:
          files: ["${base-path}/internal/identity/**", "!$test"]
          list-mode: lax
          deny: *internal
          allow:
            - github.com/waybill-project/waybill/internal/base
            - github.com/waybill-project/waybill/internal/webhook
            - github.com/waybill-project/waybill/internal/platform
            - github.com/waybill-project/waybill/internal/store
            - github.com/waybill-project/waybill/internal/identity
        sendqueue:
          files: ["${base-path}/internal/sendqueue/**", "!$test"]
          deny:
            - { pkg: github.com/waybill-project/waybill/internal/catalog, desc: &order a group imports only the groups before it }
            - { pkg: github.com/waybill-project/waybill/internal/delivery, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/report, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/jobs, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/cli, desc: *order }
        catalog:
          files: ["${base-path}/internal/catalog/**", "!$test"]
          deny:
            - { pkg: github.com/waybill-project/waybill/internal/delivery, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/report, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/jobs, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/cli, desc: *order }
        delivery:
          files: ["${base-path}/internal/delivery/**", "!$test"]
          deny:
            - { pkg: github.com/waybill-project/waybill/internal/report, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/jobs, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/cli, desc: *order }
        report:
          files: ["${base-path}/internal/report/**", "!$test"]
          deny:
            - { pkg: github.com/waybill-project/waybill/internal/jobs, desc: *order }
            - { pkg: github.com/waybill-project/waybill/internal/cli, desc: *order }
        jobs:
          files: ["${base-path}/internal/jobs/**", "!$test"]
          deny:
            - { pkg: github.com/waybill-project/waybill/internal/cli, desc: *order }
        internal:
          files: ["${base-path}/internal/**"]
          deny:
            - pkg: github.com/waybill-project/waybill/web
              desc: web calls internal, never the reverse
            - pkg: github.com/waybill-project/waybill/views
              desc: only web renders views
            - pkg: github.com/waybill-project/waybill/cmd
              desc: cmd is wiring, and nothing imports it
        views:
          files: ["${base-path}/views/**"]
          deny:
            - pkg: github.com/waybill-project/waybill/web
              desc: web renders views, never the reverse
            - pkg: github.com/waybill-project/waybill/internal/store
              desc: views take plain values and do no I/O
            - pkg: github.com/jackc/pgx
              desc: views take plain values and do no I/O
        # The rooms of pages share web/page and views/ui, and nothing else.
        portal:
          files: ["${base-path}/web/portal/**", "${base-path}/views/portal/**"]
          deny:
            - { pkg: github.com/waybill-project/waybill/web/console, desc: &rooms "what two rooms need belongs in web/page or views/ui" }
            - { pkg: github.com/waybill-project/waybill/views/console, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/web/login, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/login, desc: *rooms }
        console:
          files: ["${base-path}/web/console/**", "${base-path}/views/console/**"]
          deny:
            - { pkg: github.com/waybill-project/waybill/web/portal, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/portal, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/web/login, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/login, desc: *rooms }
        login:
          files: ["${base-path}/web/login/**", "${base-path}/views/login/**"]
          deny:
            - { pkg: github.com/waybill-project/waybill/web/portal, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/portal, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/web/console, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/console, desc: *rooms }
        shared:
          files: ["${base-path}/web/page/**", "${base-path}/views/ui/**"]
          deny:
            - { pkg: github.com/waybill-project/waybill/web/portal, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/portal, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/web/console, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/console, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/web/login, desc: *rooms }
            - { pkg: github.com/waybill-project/waybill/views/login, desc: *rooms }
        pure:
          files: ["${base-path}/internal/webhook/**"]
          deny:
            - { pkg: database/sql$, desc: this package is pure }
            - { pkg: github.com/hibiken/asynq, desc: this package is pure }
            - { pkg: github.com/jackc/pgx, desc: this package is pure }
            - { pkg: github.com/redis/go-redis, desc: this package is pure }
        product:
          files: ["!$test", "!${base-path}/internal/testenv/**"]
          deny:
            - pkg: github.com/waybill-project/waybill/internal/testenv
              desc: testenv is for tests only
  exclusions:
    presets:
      - std-error-handling
    rules:
      - linters: [forbidigo]
        path: _test\.go$|^internal/testenv/|^migrations/

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
