scrape_configs:
  - job_name: negotiator
    static_configs:
      - targets: ["127.0.0.1:9640"]

rule_files:
  - alerts.yml
