#!/usr/bin/env bats
# Planted causes and limits, traced live in both generations.
# shellcheck disable=SC2154 # lib sets app, pid and tracer
load lib
load reporting

MODEL=(--model "net=bpu:2ms,Softmax:200us,bpu:1ms" --custom-ids count)
# What is planted must give one incident. A loaded machine adds far smaller ones, and those must be true too.
LARGE='[.incidents[] | select(.cause == "error" or .value_us - .usual_us > 150000)]'

setup() {
    need_root
    enter_test_folder
    # The simulated BPU is made of threads, which other work must not hold up.
    renice -n -15 -p "$BASHPID" >/dev/null || true
}

# reports_truly FILTER: it holds for the report on trace.json, and each incident there really happened.
reports_truly() {
    reports "$1" trace.json
    is_true --report report.json --max-wrong 10
}

# finds PLANT CAUSE FILTER [OPTION...]: in task 50, with three threads.
finds() {
    for generation in dnn1 ucp; do
        trace "$generation" "${MODEL[@]}" --threads 3 --tasks 100 --plant "$1" "${@:4}"
        reports_truly "($LARGE | length) == 1 and (.incidents[0] | .cause == \"$2\" and .model == \"net\" and $3)"
    done
}

# is_limited_by LIMIT OPTION...
is_limited_by() {
    for generation in dnn1 ucp; do
        trace "$generation" "${@:2}"
        reports_truly ".findings | length == 1 and .[0].limit == \"$1\" and (.[0].next | test(\"bputraced\"))"
    done
}

@test "a slow segment, and not those that queued behind it" {
    finds slow-segment@50:300ms bpu '.custom_id == 50 and (.delayed | length) >= 2 and (.text | test("segment 1"))'
    grep -q 'net #.* held core 0 for' tracer.log
}

@test "a slow operator" {
    finds slow-operator@50:300ms cpu '.custom_id == 50' --operators-sleep
}

@test "a stalled scheduler" {
    finds stall@50:300ms schedule '.custom_id == 50' --threads 1
    finds stall@50:300ms schedule '(.custom_id | near(50; 3)) and (.delayed | length) >= 2'
}

@test "a caller that does not get to its result" {
    finds slow-wake@50:300ms pickup '.custom_id == 50'
}

@test "a gap" {
    finds gap@50:300ms gap '.custom_id == 50 and .value_us >= 300000' --threads 1
}

@test "an error" {
    finds error@50 error '.custom_id == 50 and (.text | test("RUN.*FAILED"))'
}

@test "of the tasks that time out, the one that held the core" {
    finds slow-segment@50:400ms error '.custom_id == 50' --timeout 250 --after-timeout release
}

@test "a task that the runtime never runs" {
    for generation in dnn1 ucp; do
        start_app "$generation" "${MODEL[@]}" --threads 2 --plant stuck@20 --wait
        attach -d 1.5
        kill -USR1 "$app"
        wait "$tracer"
        kill -KILL "$app"
        reports '.incidents[0] | .custom_id == 20 and .cause == "schedule" and (.text | test("not finished"))' trace.json
    done
}

@test "a neighbour process that holds the core" {
    for generation in dnn1 ucp; do
        start hog.log "./$generation/app" --bpu "$generation.bpu" --model hog=bpu:300ms --tasks 1 --wait --delay 300ms
        local hog=$pid
        await_line hog.log '^ready'
        start_app "$generation" "${MODEL[@]}" --bpu "$generation.bpu" --threads 2 --user-sleep 4ms --wait
        attach
        kill -USR1 "$app" "$hog"
        wait "$hog"
        kill -TERM "$app"
        wait "$app"
        wait "$tracer"
        reports_truly "($LARGE | length) == 1 and (.incidents[0] | .cause == \"queue\" and (.text | test(\"pid $hog\")))
            and any(.cores[0].holders[]; .pid == $hog)"
    done
}

@test "a steady load gives none, saturated or not" {
    for generation in dnn1 ucp; do
        for load in "threads 8" "rate 20"; do
            trace "$generation" --model net=bpu:20ms --jitter 10 --duration 1 "--${load% *}" "${load#* }"
            reports_truly "$LARGE == [] and (any(.incidents[]; .cause == \"queue\") | not)"
        done
    done
}

@test "the application limits the rate" {
    is_limited_by application --model net=bpu:2ms --user-cpu 15ms --tasks 25
}

@test "the BPU limits the rate" {
    is_limited_by bpu --model net=bpu:10ms,cpu:200us --threads 3 --tasks 40
}

@test "CPU operators limit the rate" {
    is_limited_by cpu_operators --model net=bpu:1ms,Softmax:15ms --tasks 25
}

@test "the runtime limits the rate" {
    is_limited_by runtime --model net=bpu:1ms --plant stall%1:15ms --tasks 25
}

@test "refused submits, tasks never released and blocking releases are counted" {
    trace ucp --model net=bpu:10ms --tasks 20 --plant refuse@3 --plant leak@5 --plant cancel@7:2ms \
        --plant slow-segment@7:100ms
    reports '[.models[] | [.refused, .never_released]] == [[1, 1]] and .models[0].blocking_releases >= 1
        and .models[0].statuses.cancelled == 1' trace.json
}

@test "saved events give the capture's own trace and report again" {
    for generation in dnn1 ucp; do
        "$BPUTRACED" -o trace.json --save-events events -- "./$generation/app" "${MODEL[@]}" --threads 3 --tasks 60
        gzip <events | "$BPUTRACED" convert - -o again.json
        cmp trace.json again.json
        "$BPUTRACED" report --csv events >events.csv
        "$BPUTRACED" report --csv trace.json >trace.csv
        [[ $(wc -l <events.csv) == 61 ]]
        diff <(sort events.csv | cut -d, -f1,3-) <(sort trace.csv | cut -d, -f1,3-)
    done
}
