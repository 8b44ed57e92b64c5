version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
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
    # Imports point one way: cmd to web to views and internal.
    depguard:
      rules:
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
        pure:
          files:
            - "${base-path}/internal/envelope/**"
            - "${base-path}/internal/netpolicy/**"
            - "${base-path}/internal/retry/**"
            - "${base-path}/internal/signature/**"
          deny:
            - { pkg: database/sql, desc: this package is pure }
            - { pkg: github.com/hibiken/asynq, desc: this package is pure }
            - { pkg: github.com/jackc/pgx, desc: this package is pure }
            - { pkg: github.com/redis/go-redis, desc: this package is pure }
            - { pkg: github.com/waybill-project/waybill/internal/queue, desc: this package is pure }
            - { pkg: github.com/waybill-project/waybill/internal/store, desc: this package is pure }
        product:
          files: ["!$test", "!${base-path}/internal/testenv/**"]
          deny:
            - pkg: github.com/waybill-project/waybill/internal/testenv
              desc: testenv is for tests only
  exclusions:
    presets:
      - std-error-handling

formatters:
  enable:
    - gofmt

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
