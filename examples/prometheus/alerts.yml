groups:
  - name: askrelay
    rules:
      - alert: AskrelayDown
        expr: max(up{job="askrelay"}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The relay or its database does not answer, or the key is refused.

      - alert: AskrelayCannotWrite
        expr: min(min_over_time(askrelay_database_writable[2m])) == 0
        labels: { severity: critical }
        annotations:
          summary: The database's disk is full, or it is read-only, so no ask is taken.

      - alert: AskrelayHasNoWorker
        expr: max(askrelay_workers) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No worker is running, so nothing is submitted, read or delivered.

      - alert: AskrelayIsDegraded
        expr: max(askrelay_degraded_workers) > 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: Redis is not carrying messages, so a worker runs its tasks without it.

      - alert: AskrelayWorkIsStuck
        expr: max by (step) (askrelay_oldest_overdue_seconds) > 60
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "A {{ $labels.step }} step is {{ $value | humanizeDuration }} late."

      - alert: AskrelayAgentIsPaused
        # A pause lapses for a moment before each new try, so look at a stretch of time.
        expr: max by (agent, kind) (max_over_time(askrelay_paused_seconds[2m])) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Agent {{ $labels.agent }}'s {{ $labels.kind }} keep being paused: run askrelay doctor."

      - alert: AskrelayServiceErrors
        expr: max by (agent, kind) (increase(askrelay_service_errors_total[15m])) > 10
        labels: { severity: warning }
        annotations:
          summary: "Agent {{ $labels.agent }}'s {{ $labels.kind }} are failing at the service."

      - alert: AskrelayReadsAreFailing
        expr: max by (agent) (askrelay_failing_asks{kind="reads"}) > 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: "Agent {{ $labels.agent }}'s reads keep failing, so answers go unseen: run askrelay doctor."

      - alert: AskrelayAllowanceIsSpent
        expr: |
          max by (agent, kind) (askrelay_allowance_used{kind!="reads"} / askrelay_allowance_limit) >= 0.95
          and on () max(askrelay_asks{status="queued"}) > 0
        for: 2h
        labels: { severity: warning }
        annotations:
          summary: "Asks have queued for two hours behind agent {{ $labels.agent }}'s {{ $labels.kind }} limit."

      - alert: AskrelayDeliveryFailed
        expr: max(askrelay_deliveries{status="failed"} - min_over_time(askrelay_deliveries{status="failed"}[1h])) > 0
        labels: { severity: warning }
        annotations:
          summary: A webhook has failed for good. Mend its receiver, then redeliver it.

      - alert: AskrelayOwnerIsNotReached
        expr: max(askrelay_owner_messages{status="retrying"}) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A target in ASKRELAY_OWNER_NOTIFY does not take the owner's messages.
