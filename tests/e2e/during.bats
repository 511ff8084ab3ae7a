#!/usr/bin/env bats
# Samples, counts and thread states, tied to the simulator's tasks.
# shellcheck disable=SC2154 # the helpers set app and tracer
load lib
load profiling

WORK=(--model 'net=bpu:1ms,Softmax:4ms' --user-cpu 6ms --tasks 60 --plant slow-operator@30:600ms)

setup_file() {
    build_targets shares
}

@test "--during keeps the user's code, the operators or the slow task, from one archive" {
    for generation in dnn1 ucp; do
        "$BPUTRACED" flame --during between --archive raw -o between.folded -- "./$generation/app" "${WORK[@]}"
        between 90 "$(share between.folded ';preprocess_frame;')" 100
        run -1 grep run_on_cpu between.folded
        "$BPUTRACED" flame raw --during cpu -o cpu.folded
        between 90 "$(share cpu.folded ';sim::run_on_cpu;')" 100
        run -1 grep preprocess_frame cpu.folded
        "$BPUTRACED" flame raw --during slow -o slow.folded
        between 80 "$(share slow.folded ';sim::run_on_cpu;')" 100
        (($(weight slow.folded) < $(weight cpu.folded)))
    done
}

@test "--slow sets what is slow" {
    "$BPUTRACED" flame --during slow --slow 1m -o none.folded -- ./ucp/app "${WORK[@]}"
    [[ ! -s none.folded ]]
    "$BPUTRACED" flame --during slow --slow 10x -o one.folded -- ./ucp/app "${WORK[@]}"
    between 80 "$(share one.folded ';sim::run_on_cpu;')" 100
}

@test "--during works off the CPU, on a running process" {
    start_app ucp --user-sleep 10ms --model net=bpu:10ms
    "$BPUTRACED" flame --during between --off-cpu -p "$app" -d 1 -o p.folded
    between 80 "$(share p.folded ';sim::Caller::do_own_work;')" 100
}

@test "an archive without tasks says that it has none" {
    "$BPUTRACED" flame --archive raw -- true
    run -1 "$BPUTRACED" flame raw --during cpu -o p.svg
    [[ $output == *"has no information about tasks"* ]]
}

@test "--stacks puts three working graphs into the HTML report" {
    "$BPUTRACED" --stacks -o trace.json -- ./ucp/app "${WORK[@]}"
    "$BPUTRACED" report trace.json --html report.html
    run "$VIEWERS/node" "$BATS_TEST_DIRNAME/stacks_page.mjs" "$PWD/report.html"
    [[ $status != 77 ]] || skip "needs the viewers"
    [[ $status == 0 ]]
    "$VIEWERS/perfetto" trace.json
}

@test "the callers of a wait are found while it is being traced" {
    for generation in dnn1 ucp; do
        start_app "$generation" --model net=bpu:5ms
        attach
        "$BPUTRACED" flame --off-cpu -p "$app" -d 0.5 -o p.folded
        grep WaitTaskDone p.folded
        between 95 "$(share p.folded ';start_thread;.*;sim::Caller::run_alone;.*WaitTaskDone;' 'WaitTaskDone;')" 100
        kill "$app"
        wait "$tracer"
    done
}

@test "stat tells the counts per task" {
    "$BPUTRACED" stat --json -- ./dnn1/app --tasks 50 --user-sleep 1ms >stat.json
    jq -e '.tasks == 50 and (.counters.context_switches | .per_task >= 2 and (.per_task * 50 - .total | fabs) < 1)' stat.json
    "$BPUTRACED" stat --json --no-tasks -- ./dnn1/app --tasks 5 | jq -e 'has("tasks") | not'
}

@test "a finding tells a caller that sleeps from one that computes" {
    trace ucp --tasks 30 --user-sleep 20ms
    "$BPUTRACED" report trace.json --json >asleep.json
    jq -e '.models[0].between_running_percent < 10 and (.findings[0] | (.text | test("asleep")) and (.next | test("--off-cpu")))' asleep.json
    trace ucp --tasks 30 --user-cpu 20ms
    "$BPUTRACED" report trace.json --json >busy.json
    jq -e '.models[0] | .between_running_percent + .between_waiting_percent > 90' busy.json
    (($(count '.cat == "thread_state" and .name == "Running"') >= 30))
}

@test "an incident tells that the caller was woken, but kept from its CPU" {
    (($(nproc) >= 2)) || skip "needs two CPUs"
    read -r first second _ < <(python3 -c 'import os; print(*sorted(os.sched_getaffinity(0)))')
    start_app dnn1 --model net=bpu:20ms
    attach
    eventually grep -qs '"cpu_wait_us"' trace.json
    taskset -apc "$second" "$app"
    taskset -pc "$first" "$(basename "$(dirname "$(grep -lx infer0 /proc/"$app"/task/*/comm)")")"
    taskset -c "$first" chrt -f 1 "$TARGETS/shares" spin 0.3
    sleep 0.5
    kill "$app"
    wait "$tracer"
    "$BPUTRACED" report trace.json --json | jq .incidents >incidents.json
    cat incidents.json
    jq -e 'any(.value_us > 200000 and (.text | test("thread infer0 waited [0-9]+ ms for a CPU")))' incidents.json
    (($(count '.name == "Waiting for a CPU" and .dur > 200000') >= 1))
}

@test "thread states pause under a storm of switches unless they are asked for, and can be off" {
    storm=(./ucp/app --model 'z=bpu:0,cpu:0' --threads 4 --tasks 5000)
    run -0 "$BPUTRACED" -o trace.json -- "${storm[@]}"
    [[ $output == *"thread states are paused"*"--thread-states always"* ]]
    run -0 "$BPUTRACED" --thread-states always -o trace.json -- "${storm[@]}"
    [[ $output != *paused* ]]
    holds 'map(select(.args | has("cpu_wait_us"))) | length > 1000'
    "$BPUTRACED" --thread-states off -o trace.json -- ./ucp/app --tasks 20
    [[ $(count '.cat == "thread_state"') == 0 ]]
}
