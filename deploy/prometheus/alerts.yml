groups:
  - name: cardhour
    rules:
      - alert: CardhourDown
        expr: up{job="cardhour"} == 0 or cardhour_workers == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Cardhour's API, its Redis or its last worker is down.
      - alert: CardhourClusterDown
        expr: cardhour_cluster_up == 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.cluster }} cannot be reached. `cardhour doctor` says why."
      - alert: CardhourPollingStale
        expr: time() - cardhour_cluster_polled_timestamp_seconds > 600 and cardhour_cluster_up == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.cluster }} has not been polled for ten minutes."
      - alert: CardhourJobsStuck
        expr: cardhour_jobs_stuck > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Jobs on {{ $labels.cluster }} can never start. Their `reason` says why."
      - alert: CardhourJobsNotFlowing
        expr: >-
          sum by (cluster) (cardhour_queue_depth{state="accepted"}) > 0
          unless sum by (cluster) (cardhour_queue_depth{state="pending"} or cardhour_jobs_running) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "Jobs wait for {{ $labels.cluster }}, which has had none of ours for an hour."
      - alert: CardhourBudgetLow
        expr: cardhour_budget_balance_card_hours < 0.1 * cardhour_budget_card_hours
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.project }} has under a tenth of its budget left."
      - alert: CardhourWebhooksFailing
        expr: >-
          cardhour_webhook_backlog_age_seconds > 900
          and ignoring (outcome) increase(cardhour_webhook_attempts_total{outcome="failed"}[2h]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A webhook has been failing for a quarter of an hour.
      - alert: CardhourSettingsBroken
        expr: cardhour_settings_ok == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The settings file is broken, so the old settings stay in force. `cardhour doctor` says why.
