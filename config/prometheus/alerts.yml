groups:
  - name: redogate
    rules:
      - alert: RedogateManagerDown
        expr: absent(redogate_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Redogate manager is being scraped, so no other alert here can fire.

      - alert: RedogateGroupAbended
        expr: max_over_time(redogate_group_state{state="abended"}[2m]) == 1
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.program }} {{ $labels.group }} has abended. INFO {{ $labels.group }} in rgsci gives the cause."

      - alert: RedogateGroupWaiting
        expr: redogate_group_waiting == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is waiting for its database, a file or disk space."

      - alert: RedogateLagHigh
        expr: redogate_lag_seconds > 300
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is {{ $value | humanizeDuration }} behind."

      - alert: RedogateCollisions
        expr: sum without (kind) (increase(redogate_collisions_total[15m])) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} is handling collisions: its target differs from the source."

      - alert: RedogateDiscards
        expr: increase(redogate_discards_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has dropped changes. They are in its discard file."

      - alert: RedogateParkedTransactions
        expr: redogate_parked_transactions > 0
        labels: {severity: warning}
        annotations:
          summary: "The target of {{ $labels.group }} lacks {{ $value }} parked transaction(s). See LIST ERRORS."

      - alert: RedogateMuchLogHeld
        expr: redogate_log_held_bytes > 16 * 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "A restart of {{ $labels.group }} needs {{ $value | humanize1024 }}B of WAL. See SHOWTRANS and BRINTERVAL."

      - alert: RedogateMuchSpilled
        expr: redogate_spill_bytes > 16 * 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.group }} has {{ $value | humanize1024 }}B of open transactions on disk. See SHOWTRANS."
