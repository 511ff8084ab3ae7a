# For `promtool test rules`: a healthy robot raises no alert, and a sick one every alert.
rule_files: [../../systemd/alerts.yml]
tests:
  - interval: 1m
    input_series:
      - {series: 'bputraced_tasks_total{model="a"}', values: 0+1800x30}
      - {series: 'bputraced_task_errors_total{model="a",status="error"}', values: 3+0x30}
      - {series: 'bputraced_task_errors_total{model="a",status="cancelled"}', values: 0+100x30}
      - {series: 'bputraced_incidents_total{model="a",trigger="slow"}', values: 1+0x30}
      - {series: 'bputraced_task_latency_seconds_bucket{model="a",le="0.01"}', values: 0+1700x30}
      - {series: 'bputraced_task_latency_seconds_bucket{model="a",le="+Inf"}', values: 0+1700x30}
      - {series: 'bputraced_core_busy_seconds_total{core="0"}', values: 0+30x30}
      - {series: bputraced_lost_events_total, values: 0+0x30}
      - {series: bputraced_trace_write_failures_total, values: 0+0x30}
      - {series: bputraced_config_last_reload_successful, values: 1+0x30}
      - {series: bputraced_last_update_timestamp_seconds, values: 0+60x30}
      - {series: node_time_seconds, values: 2+60x30}
    alert_rule_test:
      - {alertname: BpuIncident, eval_time: 30m}
      - {alertname: BpuTasksFailing, eval_time: 30m}
      - {alertname: BpuLatencyHigh, eval_time: 30m}
      - {alertname: BpuModelStopped, eval_time: 30m}
      - {alertname: BpuCoreSaturated, eval_time: 30m}
      - {alertname: BputracedLosesEvents, eval_time: 30m}
      - {alertname: BputracedCannotWrite, eval_time: 30m}
      - {alertname: BputracedBadConfiguration, eval_time: 30m}
      - {alertname: BputracedDown, eval_time: 30m}

  - interval: 1m
    input_series:
      - {series: 'bputraced_tasks_total{instance="r1",model="a"}', values: 0+1800x30}
      - {series: 'bputraced_tasks_total{instance="r1",model="b"}', values: 0+1800x20 36000+0x10}
      - {series: 'bputraced_task_errors_total{instance="r1",model="a",status="error"}', values: 0+100x30}
      - {series: 'bputraced_incidents_total{instance="r1",model="a",trigger="slow"}', values: 0+0x25 1+0x5}
      - {series: 'bputraced_task_latency_seconds_bucket{instance="r1",model="a",le="0.1"}', values: 0+1000x30}
      - {series: 'bputraced_task_latency_seconds_bucket{instance="r1",model="a",le="+Inf"}', values: 0+1700x30}
      - {series: 'bputraced_core_busy_seconds_total{instance="r1",core="0"}', values: 0+59x30}
      - {series: 'bputraced_lost_events_total{instance="r1"}', values: 0+5x30}
      - {series: 'bputraced_trace_write_failures_total{instance="r1"}', values: 0+0x9 1+0x20}
      - {series: 'bputraced_config_last_reload_successful{instance="r1"}', values: 0+0x30}
      - {series: 'bputraced_last_update_timestamp_seconds{instance="r1"}', values: 0+0x30}
      - {series: 'node_time_seconds{instance="r1"}', values: 2+60x30}
    alert_rule_test:
      - alertname: BpuIncident
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1, model: a, trigger: slow}
            exp_annotations: {summary: "a on r1 had an incident: slow"}
      - alertname: BpuTasksFailing
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: r1, model: a}
            exp_annotations: {summary: "5.556% of a's tasks fail on r1"}
      - alertname: BpuLatencyHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1, model: a}
            exp_annotations: {summary: "a on r1 has a p99 of 100ms"}
      - alertname: BpuModelStopped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: critical, instance: r1, model: b}
            exp_annotations: {summary: "b no longer runs on r1"}
      - alertname: BpuCoreSaturated
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1, core: "0"}
            exp_annotations: {summary: "BPU core 0 on r1 has no time to spare"}
      - alertname: BputracedLosesEvents
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1}
            exp_annotations: {summary: "bputraced on r1 falls behind; raise buffer in /etc/bputraced.conf"}
      - alertname: BputracedCannotWrite
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1}
            exp_annotations: {summary: "bputraced on r1 cannot write traces; bputraced status says why"}
      - alertname: BputracedBadConfiguration
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1}
            exp_annotations: {summary: "bputraced on r1 refused its configuration, and would not start again"}
      - alertname: BputracedDown
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r1}
            exp_annotations: {summary: "bputraced on r1 has stopped writing its metrics"}

  # r1 is healthy, and r2 is not.
  - interval: 1m
    input_series:
      - {series: 'bputraced_frames_total{instance="r1",pipeline="p"}', values: 0+1800x240}
      - {series: 'bputraced_frames_total{instance="r2",pipeline="p"}', values: 0+1350x240}
      - {series: 'bputraced_frames_dropped_total{instance="r1",pipeline="p"}', values: 0+2x240}
      - {series: 'bputraced_frames_dropped_total{instance="r2",pipeline="p"}', values: 0+450x240}
      - {series: 'bputraced_frame_latency_seconds_bucket{instance="r1",pipeline="p",le="0.1"}', values: 0+1800x240}
      - {series: 'bputraced_frame_latency_seconds_bucket{instance="r1",pipeline="p",le="+Inf"}', values: 0+1800x240}
      - {series: 'bputraced_frame_latency_seconds_bucket{instance="r2",pipeline="p",le="1"}', values: 0+1000x240}
      - {series: 'bputraced_frame_latency_seconds_bucket{instance="r2",pipeline="p",le="+Inf"}', values: 0+1350x240}
      - {series: 'bputraced_shared_memory_bytes{instance="r1"}', values: 0+0x100 200000000+0x140}
      - {series: 'bputraced_shared_memory_bytes{instance="r2"}', values: 0+2000000x240}
    alert_rule_test:
      - alertname: FramesDropped
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r2, pipeline: p}
            exp_annotations: {summary: "p on r2 drops 25% of its frames"}
      - alertname: FrameLatencyHigh
        eval_time: 30m
        exp_alerts:
          - exp_labels: {severity: warning, instance: r2, pipeline: p}
            exp_annotations: {summary: "p on r2 has a p99 of 1s a frame"}
      - alertname: SharedMemoryGrows
        eval_time: 4h
        exp_alerts:
          - exp_labels: {severity: warning, instance: r2}
            exp_annotations: {summary: "Shared memory on r2 keeps growing; bputraced status --json names the process"}
