# runbook/alerts.md, in the documentation, says what to do about each.
groups:
  - name: redogate
    rules:
      # The first part holds for as long as the scrape fails. The second finds a manager under a job of any name, and
      # one that service discovery has dropped.
      - alert: RedogateManagerDown
        expr: >
          up{job=~".*redogate.*"} == 0
          or (max without (version) (max_over_time(redogate_build_info[1d])) unless max without (version) (redogate_build_info))
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The manager at {{ $labels.instance }} does not answer, so no other alert can fire for its home."

      - alert: RedogateNoManager
        expr: absent(redogate_build_info)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No Redogate manager is being scraped, so no other alert here can fire.

      - alert: RedogateManagerFailing
        expr: redogate_manager_failing == 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "The manager at {{ $labels.instance }} fails at its duty '{{ $labels.duty }}'. INFO MGR gives the cause."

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
        expr: (redogate_lag_seconds - redogate_deferred_seconds or redogate_lag_seconds) > 300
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

      - alert: RedogateSlotGrowing
        expr: >
          redogate_slot_bytes > 64 * 2^20 and delta(redogate_slot_bytes[30m]) > 0
          and ignoring (state) redogate_group_state{state="running"} == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.group }} is not running, and its slot holds {{ $value | humanize1024 }}B on the source's disk."

      - alert: RedogateLogAtRisk
        expr: redogate_log_at_risk == 1
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The source may soon remove WAL that {{ $labels.group }} needs. Its targets would need a new copy."

      - alert: RedogateLogUnchecked
        expr: redogate_log_check_age_seconds > 600
        labels: {severity: warning}
        annotations:
          summary: "The manager cannot ask the source of {{ $labels.group }} how much WAL it holds."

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
