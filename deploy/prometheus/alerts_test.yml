# promtool test rules alerts_test.yml. Each rule has a series that must fire it and one that must not.
rule_files: [alerts.yml]

tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="cardhour"}', values: 1x10 0x10}
      - {series: 'cardhour_cluster_up{cluster="down"}', values: 0x120}
      - {series: 'cardhour_cluster_up{cluster="stale"}', values: 1x120}
      - {series: 'cardhour_cluster_up{cluster="well"}', values: 1x120}
      - {series: 'cardhour_cluster_polled_timestamp_seconds{cluster="down"}', values: 0x120}
      - {series: 'cardhour_cluster_polled_timestamp_seconds{cluster="stale"}', values: 0x120}
      - {series: 'cardhour_cluster_polled_timestamp_seconds{cluster="well"}', values: 0+60x120}
      - {series: 'cardhour_jobs_stuck{cluster="stale"}', values: 2x120}
      - {series: 'cardhour_jobs_stuck{cluster="well"}', values: 0x120}
      - {series: 'cardhour_queue_depth{cluster="down",queue="q",state="accepted"}', values: 9x120}
      - {series: 'cardhour_queue_depth{cluster="down",queue="q",state="pending"}', values: 0x120}
      - {series: 'cardhour_queue_depth{cluster="well",queue="q",state="accepted"}', values: 9x120}
      - {series: 'cardhour_jobs_running{cluster="well",queue="q",owner="a"}', values: 2x120}
      - {series: 'cardhour_budget_card_hours{project="low"}', values: 100x120}
      - {series: 'cardhour_budget_balance_card_hours{project="low"}', values: 9x120}
      - {series: 'cardhour_budget_card_hours{project="ample"}', values: 100x120}
      - {series: 'cardhour_budget_balance_card_hours{project="ample"}', values: 11x120}
      - {series: cardhour_webhook_backlog_age_seconds, values: 0+60x120}
      - {series: 'cardhour_webhook_attempts_total{outcome="failed"}', values: 0x40 1+1x80}
    alert_rule_test:
      - {eval_time: 9m, alertname: CardhourDown}
      - eval_time: 18m
        alertname: CardhourDown
        exp_alerts:
          - exp_labels: {severity: critical, job: cardhour}
            exp_annotations: {summary: "Cardhour's API, its Redis or its last worker is down."}
      - eval_time: 6m
        alertname: CardhourClusterDown
        exp_alerts:
          - exp_labels: {severity: critical, cluster: down}
            exp_annotations: {summary: down cannot be reached. `cardhour doctor` says why.}
      - eval_time: 20m
        alertname: CardhourPollingStale
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stale}
            exp_annotations: {summary: stale has not been polled for ten minutes.}
      - eval_time: 20m
        alertname: CardhourJobsStuck
        exp_alerts:
          - exp_labels: {severity: warning, cluster: stale}
            exp_annotations: {summary: Jobs on stale can never start. Their `reason` says why.}
      - eval_time: 70m
        alertname: CardhourJobsNotFlowing
        exp_alerts:
          - exp_labels: {severity: warning, cluster: down}
            exp_annotations: {summary: "Jobs wait for down, which has had none of ours for an hour."}
      - eval_time: 20m
        alertname: CardhourBudgetLow
        exp_alerts:
          - exp_labels: {severity: warning, project: low}
            exp_annotations: {summary: low has under a tenth of its budget left.}
      - {eval_time: 35m, alertname: CardhourWebhooksFailing}  # old, but only paused
      - eval_time: 50m
        alertname: CardhourWebhooksFailing
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations: {summary: A webhook has been failing for a quarter of an hour.}
