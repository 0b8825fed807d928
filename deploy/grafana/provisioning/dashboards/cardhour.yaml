apiVersion: 1
providers:
  - {name: Cardhour, folder: Cardhour, type: file, options: {path: /etc/grafana/dashboards}}
