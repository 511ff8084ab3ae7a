#!/usr/bin/env bats
# A healthy program stays healthy at the edges of a capture: while probes go live, and when it exits.
# shellcheck disable=SC2154 # lib sets app, pid and tracer
load lib

# report_holds FILTER
report_holds() {
    "$BPUTRACED" report trace.json --json >report.json
    jq -e "$1" report.json >/dev/null || { cat report.json && return 1; }
}

has_tasks() {
    (($(grep -c '"cat":"task"' trace.json) >= $1))
}

@test "a program that starts after the tracer has one model, and no task but ok and partial" {
    for backend in ringbuf perfbuf; do
        for generation in ucp dnn1; do
            cp "$generation/app" "$generation/late$$"
            start_tracer --backend "$backend" --name "late$$" -o trace.json
            start app.log "./$generation/late$$" --model s=bpu:100us --rate 300
            eventually has_tasks 30
            kill "$pid" && wait "$pid"
            kill "$tracer" && wait "$tracer"
            report_holds '[.models[].name] == ["s"] and (.models[0].statuses | keys - ["partial"]) == ["ok"]'
        done
    done
}

@test "tasks that run when tracing begins are no model, and raise no trigger" {
    for generation in ucp dnn1; do
        start_app "$generation" --model m=bpu:20ms --threads 6
        attach --silent 1s --out-dir traces --socket "$PWD/socket" --metrics metrics.prom
        eventually has_tasks 100
        kill "$tracer" && wait "$tracer"
        kill "$app" && wait "$app"
        report_holds '.cut_tasks > 0 and [.models[].name] == ["m"] and [.findings[].model] == ["m"]'
        report_holds '.tasks == .cut_tasks + .models[0].tasks and .models[0].statuses.ok + .models[0].statuses.partial == .models[0].tasks'
        grep -q 'model="m"' metrics.prom
        run ! grep -F '(unknown)' metrics.prom tracer.log
    done
}

@test "tasks in flight end when their process exits, not when the tracer notices" {
    start_app dnn1 --model m=bpu:30ms --threads 2
    attach
    eventually has_tasks 10
    kill -STOP "$tracer"
    kill -KILL "$app"
    wait "$app" || true
    sleep 2
    kill -CONT "$tracer"
    wait "$tracer"
    holds 'map(select(.args.status == "partial" and .name == "m")) | length > 0 and all(.dur < 1500000)'
}
