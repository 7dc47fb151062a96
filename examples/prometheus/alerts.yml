groups:
  - name: headroom
    rules:
      - alert: HeadroomWarning
        expr: headroom_finding_bytes{level="warn"}
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.rule }} on {{ $labels.device }} of {{ $labels.instance }}, at {{ $labels.site }}"

      - alert: HeadroomFullWithinTheHour
        expr: |
          headroom_finding_steps_left
            / on (job, instance, kind) group_left () (rate(headroom_steps_total[10m]) > 0) < 3600
        labels:
          severity: critical
        annotations:
          summary: "The leak at {{ $labels.site }} fills {{ $labels.device }} of {{ $labels.instance }} in {{ $value | humanizeDuration }}"

      - alert: HeadroomHostNearlyFull
        expr: headroom_host_used_bytes / (headroom_host_limit_bytes > 0) > 0.9
        for: 2m
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.instance }} is at {{ $value | humanizePercentage }} of its host limit"

      - alert: HeadroomAllocationFailed
        # Not headroom_device_failures_total: that also counts the workspaces that cuDNN is refused and does without.
        expr: increase(headroom_out_of_memory_errors_total[10m]) > 0
        labels:
          severity: critical
        annotations:
          summary: "An allocation failed on {{ $labels.instance }}; its out-of-memory warning names the device and the cause"
