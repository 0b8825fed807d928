global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  # Every API process gives the same figures, so scrape one address only.
  - job_name: cardhour
    authorization:
      credentials_file: /run/secrets/viewer_token
    static_configs:
      - targets: ["api:8642"]
