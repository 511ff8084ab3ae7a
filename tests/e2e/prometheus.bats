#!/usr/bin/env bats
# shellcheck disable=SC2154 # service.bash sets these
load service

setup() {
    command -v promtool prometheus-node-exporter >/dev/null || skip "needs prometheus and its node exporter"
    enter_test_folder
}

teardown() {
    end_started
}

# query PROMQL FILTER: a jq filter over the first result's value must give true.
query() {
    on_robot curl -sf --noproxy '*' http://127.0.0.1:9090/api/v1/query --data-urlencode "query=$1" | tee answer.log |
        jq -e ".data.result[0].value[1] // \"nan\" | tonumber | $2" >/dev/null
}

start_prometheus() {
    cat >prometheus.yml <<END
global: {scrape_interval: 250ms, evaluation_interval: 500ms}
rule_files: [$REPOSITORY/systemd/alerts.yml]
scrape_configs: [{job_name: robot, static_configs: [{targets: ["127.0.0.1:9100"]}]}]
END
    start_on_robot exporter.log prometheus-node-exporter --web.listen-address=127.0.0.1:9100 \
        --collector.disable-defaults --collector.textfile --collector.textfile.directory=collector
    start_on_robot prometheus.log prometheus --web.listen-address=127.0.0.1:9090 --config.file=prometheus.yml \
        --storage.tsdb.path=data
}

@test "promtool accepts the alert rules, and each fires when it should" {
    promtool check rules "$REPOSITORY/systemd/alerts.yml"
    promtool test rules "$BATS_TEST_DIRNAME/alerts_test.yml"
}

@test "Prometheus scrapes node_exporter, and PromQL gives the simulator's true rate and load" {
    need_root
    start_robot
    mkdir collector
    ln -s /run/bputraced/bputraced.prom collector/
    start_service --config "$REPOSITORY/systemd/bputraced.conf" --out-dir traces --metrics-interval 100ms
    start_prometheus
    start_on_robot app.log nice -n -15 ucp/app --model 'yolo "v8"\x5c\xff=bpu:4ms' --rate 50 --plant error%100
    eventually query 'count_over_time(bputraced_tasks_total{model=~"yolo.*"}[1m])' '. > 20'

    eventually query 'rate(bputraced_tasks_total{model=~"yolo \"v8\".*"}[5s])' '. > 47.5 and . < 52.5'
    eventually query 'rate(bputraced_core_busy_seconds_total[5s])' '. > 0.18 and . < 0.3'
    eventually query 'histogram_quantile(0.5, rate(bputraced_task_part_seconds_bucket{part="bpu"}[5s]))' \
        '. > 0.003 and . < 0.007'
    eventually query 'ALERTS{alertname="BpuIncident",trigger="error",alertstate="firing"}' '. == 1'
    query 'max_over_time(node_textfile_scrape_error[1m])' '. == 0'

    on_robot cat /run/bputraced/bputraced.prom >now.prom
    promtool check metrics <now.prom
    names=$(grep -ohE 'bputraced_[a-z_]+' "$REPOSITORY"/{systemd/alerts.yml,docs/service.md})
    for name in $names; do
        grep -q "^${name}[ {]" now.prom
    done
}
