# Merge these into your own prometheus.yml. The rules expect the job to be called schedwatch.
rule_files:
  - schedwatch.rules.yml

scrape_configs:
  - job_name: schedwatch
    scrape_interval: 15s
    static_configs:
      # One target for each watcher, as given to --listen.
      - targets: ['localhost:9477']
