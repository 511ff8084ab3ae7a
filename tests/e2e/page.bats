#!/usr/bin/env bats
# The HTML page of logs whose every time is known. They need no root.
load lib
load reporting

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# failing_trace EVERY ARGUMENT...: a trace of a vendor's log, in which one of EVERY tasks fails.
failing_trace() {
    vendor_log ucp "${@:2}" | "$BPUTRACED" convert - -o whole.json
    jq -c --argjson every "$1" 'map(if .cat == "task" and .args.task_id % $every == $every / 2
        then .args.status = "RUN_TASK_FAILED" | del(.args.latency_us) else . end)' whole.json
}

@test "the page works by mouse and by keyboard, wide and on a phone" {
    failing_trace 100 --tasks 4000 --threads 6 --slow-every 900 |
        jq -c '. + [0, 1, 2, 7, 8 | {ph: "C", pid: 5000001, ts: (50000000 + . * 1000000),
            name: "BPU temperature (C)", args: {value: (70 + .)}}]' >trace.json
    reports '[.incidents[].cause] == [range(40) | "error"] + [range(4) | "bpu"]' trace.json
    "$BPUTRACED" report trace.json --html page.html
    run "$VIEWERS/node" "$BATS_TEST_DIRNAME/incidents_page.mjs" "$PWD/page.html"
    [[ $status != 77 ]] || skip "needs Node.js and Chromium"
    [[ $status == 0 ]]
}

@test "the page shows a stall even if errors fill the report's list" {
    failing_trace 2 --tasks 2100 --rest 30000 --slow-every 1500 >trace.json
    reports '.incidents_left_out == 51 and all(.incidents[]; .cause == "error")' trace.json
    "$BPUTRACED" report trace.json --html page.html
    (($(grep -c '<details class=incident' page.html) == 2))
    grep -q 'at least 1,000 times' page.html
    grep -q 'id=incident-1001 open>.*net #1500 held core 0 for 82.0 ms' page.html
    grep -q '<p>and 50 more' page.html
}
