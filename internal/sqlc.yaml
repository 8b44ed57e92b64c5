version: "2"
sql:
  - engine: postgresql
    schema: ../migrations/0*.sql
    queries: store/queries
    rules: [only-sendqueue-writes-the-queue]
    gen:
      go:
        package: store
        out: store
        <<: &options
          sql_package: pgx/v5
          emit_pointers_for_null_types: true
          omit_unused_structs: true
          initialisms: [id, ids, url, dns, tls, totp, oidc, uid, ttl]
          rename:
            ids: IDs
            account_ids: AccountIDs
            endpoint_ids: EndpointIDs
            delivery_ids: DeliveryIDs
            event_ids: EventIDs
            webhook_ids: WebhookIDs
            svix_event_ids: SvixEventIDs
            action_ids: ActionIDs
            new_ids: NewIDs
            source_ids: SourceIDs
            send_ids: SendIDs
            recovery_ids: RecoveryIDs
            revision_ids: RevisionIDs
            loaded_event_ids: LoadedEventIDs
            urls: URLs
            downgrade_ids: DowngradeIDs
            leased_downgrade_ids: LeasedDowngradeIDs
            transform_ids: TransformIDs
            oauth2_sealed: OAuth2Sealed
            aws_sealed: AWSSealed
            aws_external_id: AWSExternalID
            callback_urls: CallbackURLs
          overrides:
            - db_type: uuid
              go_type: string
            - db_type: uuid
              nullable: true
              go_type: { type: string, pointer: true }
            - db_type: timestamptz
              go_type: time.Time
            - db_type: timestamptz
              nullable: true
              go_type: { import: time, type: Time, pointer: true }
            - column: "delivery_states.retry_after_until"
              go_type: { import: time, type: Time, pointer: true }
            - column: "endpoints.kind"
              go_type: github.com/waybill-project/waybill/internal/webhook/cloud.Kind
            - column: "*.version"
              go_type: github.com/waybill-project/waybill/internal/webhook/shape.Version
            - column: "owed_sends.leased_version"
              go_type: github.com/waybill-project/waybill/internal/webhook/shape.Version
            - column: "*.trigger"
              go_type: github.com/waybill-project/waybill/internal/webhook/attempt.Trigger
            - column: "*.failure_kind"
              go_type: { import: github.com/waybill-project/waybill/internal/webhook/attempt, type: FailureKind, pointer: true }
  - engine: postgresql
    schema: ../migrations/0*.sql
    queries: sendqueue/internal/queries
    gen:
      go:
        package: queries
        out: sendqueue/internal/queries
        <<: *options
  - engine: postgresql
    schema: delivery/outbox/schema.sql
    queries: delivery/outbox/internal/queries
    gen:
      go:
        package: queries
        out: delivery/outbox/internal/queries
        <<: *options

# `make lint` checks these with `sqlc vet`.
rules:
  - name: only-sendqueue-writes-the-queue
    message: only internal/sendqueue writes owed_sends and undelivered, or deletes the events and deliveries that they belong to
    rule: >
      query.sql.matches(r'(?i)\b(insert\s+into|merge\s+into|update|delete\s+from|lock|truncate[\w\s,.]*?)\s+(table\s+)?(only\s+)?(public\.)?"?(owed_sends|undelivered)\b')
      || query.sql.matches(r'(?i)\bdelete\s+from\s+(only\s+)?(public\.)?"?(events|deliveries)\b')
