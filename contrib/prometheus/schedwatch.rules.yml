# A watcher pushes its own alerts with --alertmanager. These cover what it cannot say of itself,
# and trends that are too slow for it.
groups:
  - name: schedwatch
    rules:
      - record: vcpu:schedwatch_vcpu_steal_seconds:rate5m
        expr: rate(schedwatch_vcpu_steal_seconds_total[5m])

      - alert: SchedwatchDown
        expr: up{job="schedwatch"} == 0
        for: 1m
        labels:
          severity: critical
        annotations:
          summary: The watcher at {{ $labels.instance }} does not answer, so its hosts are unwatched.

      - alert: SchedwatchMissing
        expr: absent(up{job="schedwatch"})
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: Prometheus has no watcher to scrape; check the job named schedwatch.

      - alert: SchedwatchSourceDown
        expr: schedwatch_source_up == 0
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: The watcher at {{ $labels.instance }} gets nothing from {{ $labels.url }}.

      - alert: SchedwatchTracingStopped
        expr: schedwatch_source_stopped == 1
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: Tracing is stopped on {{ $labels.host }}; run lttng start {{ $labels.session }} there.

      # A stop has the alert above, and a loss has the watcher's own.
      - alert: SchedwatchBlind
        expr: count without (rule) (schedwatch_rule_blind{reason!~"stopped|lost_events"})
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: >-
            Rules cannot see all of {{ $labels.host }} ({{ $labels.reason }});
            'schedwatch query status' has the remedy.

      - alert: SchedwatchIdle
        expr: schedwatch_sessions == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The watcher at {{ $labels.instance }} has no session to watch.

      - alert: SchedwatchDropping
        expr: increase(schedwatch_drops_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: The watcher at {{ $labels.instance }} has {{ $labels.kind }} drops; see its log.

      - alert: SchedwatchHookFailing
        expr: increase(schedwatch_hook_failures_total[10m]) > 0
        labels:
          severity: warning
        annotations:
          summary: A hook of the watcher at {{ $labels.instance }} fails; see its log.

      - alert: SchedwatchSustainedSteal
        expr: vcpu:schedwatch_vcpu_steal_seconds:rate5m > 0.05
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.vm }} vCPU {{ $labels.vcpu }} on {{ $labels.host }} has been losing
            {{ $value | humanizePercentage }} of its time for half an hour.
