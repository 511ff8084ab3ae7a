# Example alerts for Prometheus. Name this file under rule_files, and fit the thresholds to your robots.
groups:
  - name: bputraced
    rules:
      # On the robot, journalctl -u bputraced gives the cause and the trace.
      - alert: BpuIncident
        expr: increase(bputraced_incidents_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: '{{ or $labels.model "A program" }} on {{ $labels.instance }} had an incident: {{ $labels.trigger }}'

      - alert: BpuTasksFailing
        expr: >
          sum without (status) (rate(bputraced_task_errors_total{status!="cancelled"}[5m]))
          / rate(bputraced_tasks_total[5m]) > 0.01
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $value | humanizePercentage }} of {{ $labels.model }}'s tasks fail on {{ $labels.instance }}"

      - alert: BpuLatencyHigh
        expr: histogram_quantile(0.99, rate(bputraced_task_latency_seconds_bucket[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.model }} on {{ $labels.instance }} has a p99 of {{ $value | humanizeDuration }}"

      - alert: FramesDropped
        expr: >
          rate(bputraced_frames_dropped_total[5m])
          / (rate(bputraced_frames_total[5m]) + rate(bputraced_frames_dropped_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} on {{ $labels.instance }} drops {{ $value | humanizePercentage }} of its frames"

      - alert: FrameLatencyHigh
        expr: histogram_quantile(0.99, rate(bputraced_frame_latency_seconds_bucket[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.pipeline }} on {{ $labels.instance }} has a p99 of {{ $value | humanizeDuration }} a frame"

      - alert: SharedMemoryGrows
        expr: min_over_time(bputraced_shared_memory_bytes[10m]) - max_over_time(bputraced_shared_memory_bytes[10m] offset 1h) > 64e6
        for: 2h
        labels: {severity: warning}
        annotations:
          summary: "Shared memory on {{ $labels.instance }} keeps growing; bputraced status --json names the process"

      - alert: BpuModelStopped
        expr: rate(bputraced_tasks_total[5m]) == 0 and rate(bputraced_tasks_total[1h]) > 1
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.model }} no longer runs on {{ $labels.instance }}"

      - alert: BpuCoreSaturated
        expr: rate(bputraced_core_busy_seconds_total[5m]) > 0.95
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "BPU core {{ $labels.core }} on {{ $labels.instance }} has no time to spare"

      - alert: BputracedLosesEvents
        expr: increase(bputraced_lost_events_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "bputraced on {{ $labels.instance }} falls behind; raise buffer in /etc/bputraced.conf"

      - alert: BputracedCannotWrite
        expr: increase(bputraced_trace_write_failures_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: "bputraced on {{ $labels.instance }} cannot write traces; bputraced status says why"

      - alert: BputracedBadConfiguration
        expr: bputraced_config_last_reload_successful == 0
        labels: {severity: warning}
        annotations:
          summary: "bputraced on {{ $labels.instance }} refused its configuration, and would not start again"

      # Both times are the robot's, whose clock may be wrong.
      - alert: BputracedDown
        expr: node_time_seconds - bputraced_last_update_timestamp_seconds > 120
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "bputraced on {{ $labels.instance }} has stopped writing its metrics"
