# For promtool test rules. Each case names all that fires.
rule_files: [../../config/prometheus/alerts.yml]
evaluation_interval: 1m

tests:
  - name: a healthy home fires nothing, also after an upgrade
    interval: 1m
    input_series:
      - {series: 'up{job="redogate",instance="a"}', values: 1x40}
      - {series: 'redogate_build_info{job="redogate",instance="a",version="1"}', values: 1x5 stale}
      - {series: 'redogate_build_info{job="redogate",instance="a",version="2"}', values: _x6 1x34}
      - {series: 'redogate_manager_failing{duty="purge"}', values: 0x40}
      - {series: 'redogate_lag_seconds{group="ext"}', values: 0x40}
      - {series: 'redogate_group_state{group="ext",state="running"}', values: 1x40}
      - {series: 'redogate_slot_bytes{group="ext"}', values: 0+50000000x40}
      - {series: 'redogate_log_at_risk{group="ext"}', values: 0x40}
      - {series: 'redogate_log_check_age_seconds{group="ext"}', values: 9x40}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 30m, exp_samples: []}

  - name: one lost manager among several, under any job and if it was never seen
    interval: 1m
    input_series:
      - {series: 'redogate_build_info{job="db",instance="a",version="2"}', values: 1x40}
      - {series: 'redogate_build_info{job="db",instance="b",version="2"}', values: 1x10 stale}
      - {series: 'up{job="redogate",instance="c"}', values: 0x40}
      - {series: 'up{job="redogate",instance="d"}', values: 1x10 0x30}
      - {series: 'redogate_build_info{job="redogate",instance="d",version="2"}', values: 1x10 stale}
      - {series: 'up{job="node",instance="e"}', values: 0x40}
    promql_expr_test:
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="RedogateManagerDown",instance="b"}', value: 1}
          - {labels: '{alertname="RedogateManagerDown",instance="c"}', value: 1}
          - {labels: '{alertname="RedogateManagerDown",instance="d"}', value: 1}

  - name: no manager at all
    interval: 1m
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{alertname="RedogateNoManager"}', value: 1}]

  - name: a slot that grows behind a stopped extract, and one that does not
    interval: 1m
    input_series:
      - {series: redogate_build_info, values: 1x40}
      - {series: 'redogate_group_state{group="grows",state="running"}', values: 0x40}
      - {series: 'redogate_slot_bytes{group="grows"}', values: 0+10000000x40}
      - {series: 'redogate_group_state{group="idle",state="running"}', values: 0x40}
      - {series: 'redogate_slot_bytes{group="idle"}', values: 100000000x40}
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{alertname="RedogateSlotGrowing",group="grows"}', value: 1}]

  - name: a delay that is asked for is no lag
    interval: 1m
    input_series:
      - {series: redogate_build_info, values: 1x40}
      - {series: 'redogate_lag_seconds{group="delayed"}', values: 3600x40}
      - {series: 'redogate_deferred_seconds{group="delayed"}', values: 3600x40}
      - {series: 'redogate_lag_seconds{group="cut_off"}', values: 3600x40}
      - {series: 'redogate_deferred_seconds{group="cut_off"}', values: 2000x40}
      - {series: 'redogate_lag_seconds{group="plain"}', values: 400x40}
    promql_expr_test:
      - expr: count by (alertname, group) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="RedogateLagHigh",group="cut_off"}', value: 1}
          - {labels: '{alertname="RedogateLagHigh",group="plain"}', value: 1}

  - name: each of the others
    interval: 1m
    input_series:
      - {series: redogate_build_info, values: 1x40}
      - {series: 'redogate_manager_failing{duty="purge"}', values: 1x40}
      - {series: 'redogate_group_state{group="g",state="abended"}', values: 1x40}
      - {series: redogate_group_waiting, values: 1x40}
      - {series: 'redogate_collisions_total{kind="insert"}', values: 0+1x40}
      - {series: redogate_discards_total, values: 0+1x40}
      - {series: redogate_parked_transactions, values: 1x40}
      - {series: redogate_log_at_risk, values: 1x40}
      - {series: redogate_log_check_age_seconds, values: 0+60x40}
      - {series: redogate_log_held_bytes, values: 20000000000x40}
      - {series: redogate_spill_bytes, values: 20000000000x40}
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="RedogateManagerFailing"}', value: 1}
          - {labels: '{alertname="RedogateGroupAbended"}', value: 1}
          - {labels: '{alertname="RedogateGroupWaiting"}', value: 1}
          - {labels: '{alertname="RedogateCollisions"}', value: 1}
          - {labels: '{alertname="RedogateDiscards"}', value: 1}
          - {labels: '{alertname="RedogateParkedTransactions"}', value: 1}
          - {labels: '{alertname="RedogateLogAtRisk"}', value: 1}
          - {labels: '{alertname="RedogateLogUnchecked"}', value: 1}
          - {labels: '{alertname="RedogateMuchLogHeld"}', value: 1}
          - {labels: '{alertname="RedogateMuchSpilled"}', value: 1}
