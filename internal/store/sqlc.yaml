version: "2"
sql:
  - engine: postgresql
    schema: ../../migrations
    queries: queries
    gen:
      go:
        package: store
        out: .
        sql_package: pgx/v5
        emit_pointers_for_null_types: true
        omit_unused_structs: true
        initialisms: [id, ids, url, dns, tls]
        rename:
          ids: IDs
          account_ids: AccountIDs
          endpoint_ids: EndpointIDs
          delivery_ids: DeliveryIDs
          event_ids: EventIDs
          callback_urls: CallbackURLs
        overrides:
          - db_type: timestamptz
            go_type: time.Time
          - db_type: timestamptz
            nullable: true
            go_type: { import: time, type: Time, pointer: true }
          - column: "*.trigger"
            go_type: github.com/waybill-project/waybill/internal/attempt.Trigger
          - column: "*.failure_kind"
            go_type: { import: github.com/waybill-project/waybill/internal/attempt, type: FailureKind, pointer: true }
