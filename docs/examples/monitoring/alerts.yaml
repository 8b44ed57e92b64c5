# Prometheus alert rules. Name this file in rule_files.
groups:
  - name: waybill
    rules:
      - alert: WaybillIsLate    # no worker, no Redis, or too few workers
        expr: max(waybill_oldest_overdue_seconds) > 60
        for: 2m
      - alert: WaybillWorkersAreFull
        expr: max(waybill_full_workers{of=~"requests|unanswered"}) > 0
        for: 5m
      - alert: WaybillCannotReachPostgres
        expr: min(waybill_database_up) == 0 or absent(waybill_database_up)
        for: 1m
      - alert: WaybillOutboxNeedsAttention
        expr: min(waybill_outbox_up) == 0 or max(waybill_outbox_oldest_seconds) > 60 or max(waybill_outbox_rows{state="refused"}) > 0
        for: 2m
      - alert: WaybillWorkersAreDying
        expr: sum(increase(waybill_attempts_total{outcome="interrupted"}[5m])) > 0
        for: 15m
      - alert: WaybillRefusesRequests
        expr: sum(rate(waybill_http_requests_total{status=~"5.."}[5m])) > 0.1
        for: 5m
