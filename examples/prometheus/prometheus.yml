# prometheus --config.file=examples/prometheus/prometheus.yml
rule_files: [alerts.yml]

scrape_configs:
  - job_name: askrelay
    scrape_interval: 30s
    # One target is enough, since every web process gives the same figures.
    static_configs:
      - targets: ["127.0.0.1:8750"]
    # Once the relay has keys, put one from `askrelay keys create prometheus --admin` in this file:
    # authorization:
    #   credentials_file: /etc/prometheus/askrelay.key
