#!/usr/bin/env bats
# report, diff and convert over logs whose every time is known. They need no root.
# shellcheck disable=SC2154 # bats sets stderr
load lib
load reporting

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "both generations' logs give the known times, rates and shares" {
    vendor_log ucp --rest 7650 >ucp.log
    reports '.models[0] | .name == "net" and .tasks == 200 and .statuses == {ok: 200}
        and (.per_second | near(100; 1)) and (.bpu_percent | near(20; 0.2))
        and [.latency_us, .schedule_us, .queue_us, .bpu_us, .cpu_us, .pickup_us, .between_us | .p50]
            == [2350, 100, 0, 2000, 200, 50, 7650]
        and [.steps[] | [.name, .mean, .estimate_us]] == [["segment 1", 2000, 1900], ["DNNCpuOp", 200, null]]' ucp.log
    reports '.cores[0] | (.busy_percent | near(20; 0.2)) and (.idle_with_work_percent | near(1; 0.1))' ucp.log
    reports '.findings[0] | .limit == "application" and (.reachable_per_second | near(425; 10))
        and .next == "sudo bputraced flame -t 4001"' ucp.log
    vendor_log dnn1 --rest 7650 >dnn1.log
    reports '.findings[0].limit == "application" and (.models[0] | .tasks == 200 and .steps[1].name == "Softmax"
        and [.latency_us, .schedule_us, .bpu_us, .cpu_us | .p50] == [2300, 100, 2000, 200])' dnn1.log
}

@test "the task that held the core is named once, with its time of day and its victims" {
    for generation in dnn1 ucp; do
        vendor_log "$generation" --threads 4 --slow-every 150 --jitter 200 >log
        reports '.incidents | length == 1 and (.[0] | .task_id == 150 and .custom_id == 150 and .cause == "bpu"
            and .pid == 4000 and .delayed == [151, 152, 153] and (.value_us | near(88300; 1000))
            and (.usual_us | near(8300; 400)) and (.wall_clock | test("-03-01T14:02:00.30")))' log
    done
}

@test "a steady load gives no incident, saturated or not" {
    for options in "--threads 1" "--threads 8" "--threads 8 --bpu 20000 --jitter 8000" "--threads 3 --rest 9000"; do
        # shellcheck disable=SC2086 # several words
        vendor_log ucp --tasks 1000 --jitter 1000 $options >log
        reports '.incidents == []' log
    done
}

@test "the text fits 80 columns and says the same" {
    vendor_log ucp --threads 4 --slow-every 150 --name "$(printf 'long_%.0s' {1..12})" >log
    run --separate-stderr -0 "$BPUTRACED" report log
    [[ -z $stderr && ${output//$'\n'/ } == *"The BPU limits it"* && $output == *"#150"* ]]
    fits_80_columns <<<"$output"
}

@test "a DNN 1.x log with only its instants still gives the last FC" {
    vendor_log dnn1 --threads 2 | grep -E 'TaskSubmit|UserCallWait|TaskRelease' >log
    reports '.models[0] | .statuses == {ok: 200} and .bpu_us.p50 == 2000 and .queue_us.p50 > 1000' log
}

@test "a DNN 1.x task that is never released is not taken for stuck, and one that never runs is" {
    vendor_log dnn1 --threads 2 | grep -vE 'TaskRelease.*"tid":30,|(Execute|Softmax|Release).*"tid":60,' >log
    reports '[.incidents[] | [.task_id, .cause]] == [[60, "schedule"]]' log
}

@test "a log's timeouts, cancellations, callbacks and missing ends get their statuses" {
    vendor_log ucp --tasks 9 >whole
    # 2 has no wait; 3 and 4 are never done, and 4 is not waited for; 9 is cut off.
    grep -vE '::Wait.*"tid":[24],|TaskSetDone.*"tid":[34],' whole | head -n -5 >log
    "$BPUTRACED" report --csv log | cut -d, -f5,7,13 >rows
    grep -x '2,ok,2300.000' rows
    grep -x '4,cancelled,' rows
    grep -x '3,timeout,' rows
    grep -x '9,partial,' rows
}

@test "a converted log reports the same, and loads in Perfetto with its BPU row" {
    for generation in dnn1 ucp; do
        vendor_log "$generation" --threads 3 --jitter 500 --slow-every 90 >log
        "$BPUTRACED" convert log -o trace.json
        reports '.tasks == 200' log
        "$BPUTRACED" report --json trace.json | diff report.json -
        (($(count '.cat == "bpu" and .args.core == 0') == 200))
        "$VIEWERS/perfetto" trace.json
    done
}

@test "a trace converts to itself, and to the vendor's layout and back" {
    vendor_log ucp --threads 3 --jitter 500 | "$BPUTRACED" convert - -o trace.json
    "$BPUTRACED" convert trace.json -o again.json
    diff <(jq -c '.[] | del(.id)' trace.json | sort) <(jq -c '.[] | del(.id)' again.json | sort)
    "$BPUTRACED" convert trace.json --layout vendor -o vendor.json
    reports '.models[0] | .tasks == 200 and (.bpu_us.mean | near(2250; 30)) and .cpu_us.p50 == 200' vendor.json
}

@test "percentiles agree with Perfetto's SQL" {
    vendor_log ucp --tasks 2000 --threads 3 --jitter 3000 --rest 9000 --slow-every 70 >log
    "$BPUTRACED" convert log -o trace.json
    local query="with t as (select extract_arg(arg_set_id, 'args.latency_us') v from slice where category = 'task')
        select (select v from t order by v limit 1 offset 999) p50,
               (select v from t order by v limit 1 offset 1979) p99, max(v) max, avg(v) mean from t"
    local row
    row=$("$VIEWERS/perfetto" trace.json --sql "$query" | grep '^{')
    reports ".models[0].latency_us as \$ours | $row | to_entries
        | length == 4 and all(.value as \$theirs | \$ours[.key] | near(\$theirs; \$theirs / 100))" trace.json
}

@test "--from, --to, --model and --deadline select, and several files are one report" {
    vendor_log ucp --rest 7650 --slow-every 150 >a.log
    vendor_log dnn1 --rest 7650 --tasks 100 --name other >b.log
    reports '.tasks == 50 and (.models[0].per_second | near(100; 1)) and .incidents == []' a.log --from 0.5 --to 1s
    reports '(.tasks | near(50; 1)) and .incidents == []' a.log --from 14:02:00.5 --to 14:02:01
    reports '.tasks == 50' b.log --from 2026-03-01T14:02:00.495Z
    reports '[.models[] | [.name, .tasks]] == [["net", 200], ["other", 100]] and (.incidents | length) == 1
        and (.duration_us | near(3065000; 5000))' a.log b.log
    reports '[.models[].name] == ["other"] and .incidents == []' a.log b.log --model other
    reports '.models[0].over_deadline == 1' a.log --deadline 33ms
    reports '.models[0].over_deadline == 100 and (.incidents | length) == 1' b.log --deadline 1ms
}

@test "a selection of nothing, and wrong usage, are refused" {
    vendor_log ucp >log
    fails_with 1 'The models are: net' report log --model nat
    fails_with 1 'nothing was captured' report log --from 1h
    sed 's/^[^{]*//' log >bare
    fails_with 1 'does not tell the time of day' report bare --from 14:02
    fails_with 2 'name a trace' report
    fails_with 2 'choose one' report log --json --csv
    fails_with 2 'must come before' report log --from 2 --to 1
    fails_with 2 '--from takes' report log --from 25:00
    fails_with 2 '--deadline takes' report log --deadline soon
    fails_with 2 'two files' diff log
    fails_with 2 'takes a percentage' diff log log --fail-above -3
    fails_with 2 '-o FILE' convert log
}

@test "an input is never overwritten, nor an output by a failure" {
    vendor_log ucp >log
    cp log copy
    fails_with 1 'both' convert log -o ./log
    fails_with 1 'both' report log --html ./log
    fails_with 1 'cannot open' convert missing -o log
    fails_with 1 'is empty' report /dev/null --html new.html
    cmp log copy
    [[ ! -e new.html ]]
}

@test "--csv has a row a task" {
    vendor_log ucp --name 'a,"b"' >log
    "$BPUTRACED" report --csv log |
        python3 -c 'import csv, json, sys; print(json.dumps(list(csv.DictReader(sys.stdin))))' |
        satisfies 'length == 200 and .[0].between_us == "" and (.[9] | .task_id == "10" and .model == "a,\"b\""
            and .latency_us == "2350.000" and .bpu_us == "2000.000" and .between_us == "100.000")'
}

@test "diff names the part that changed, and gates on it" {
    vendor_log ucp >old
    vendor_log ucp --bpu 3000 >new
    vendor_log ucp --rest 2000 >lazy
    vendor_log ucp --name renamed >other
    run -0 "$BPUTRACED" diff old new
    [[ $output == *"net: bpu changed most, from 2.0 ms to 3.0 ms"* ]]
    "$BPUTRACED" diff old new --json | satisfies '.models[0] | .bpu_us == {old: 2000, new: 3000, change_percent: 50}
        and .cpu_us.change_percent == 0 and .steps[0].change_percent == 50'
    run -0 "$BPUTRACED" diff old old --fail-above 0
    run -0 "$BPUTRACED" diff new old --fail-above 10
    run -0 "$BPUTRACED" diff old new --fail-above 43%
    run -1 "$BPUTRACED" diff old new --fail-above 42
    [[ $output == *"median latency grew by 42.6%"* ]]
    run -1 "$BPUTRACED" diff old lazy --fail-above 10
    [[ $output == *"net: the time between tasks changed most, from 100 us to 2.0 ms"*"rate fell"* ]]
    "$BPUTRACED" diff old lazy --json | satisfies '.models[0].changed_most == "between"'
    run -1 "$BPUTRACED" diff old other --fail-above 10
    [[ $output == *"only in the new file"*"net has no results any more"* ]]
}

@test "names stay text in the terminal, JSON, CSV and the page" {
    local name
    for name in "<script>alert(1)</script>'><img src=x>" '=cmd()' $'\e[2J\e]0;title\a\xc2\x9b' '模型😀'; do
        vendor_log ucp --threads 2 --slow-every 150 --name "$name" >log
        "$BPUTRACED" report log >text
        "$BPUTRACED" diff log log >>text
        "$BPUTRACED" report log --model none 2>>text || true
        "$BPUTRACED" report log --csv >rows
        run -1 env LC_ALL=C grep -P '[\x00-\x1f\x7f]|\xc2\x9b' text rows
        run -1 grep ',=' rows
        [[ $("$BPUTRACED" report log --json | jq -r '.models[0].name') == "$name" ]]
        "$BPUTRACED" report log --html page.html
        (($(grep -c '<script' page.html) == 1))
        run -1 grep '<img' page.html
    done
}

@test "the page shows findings, charts, incidents and tables in Chromium, offline" {
    vendor_log ucp --tasks 2000 --threads 3 --slow-every 450 --name '<script>alert(1)</script>' |
        "$BPUTRACED" convert - -o trace.json
    jq -c '. + [{name: "BPU 0 clock (MHz)", value: 1000}, {name: "soc temperature (C)", value: 71.5}
        | {ph: "C", pid: 5000001, ts: 50000000, name, args: {value}}]' trace.json >sensors.json
    "$BPUTRACED" report sensors.json --html page.html
    "$VIEWERS/node" "$BATS_TEST_DIRNAME/report_page.mjs" page.html
}

@test "a terminal gets a progress bar while a long file is read" {
    vendor_log ucp >log
    run -0 script -qec "(head -c 200000 log; sleep 1; tail -c +200001 log) | '$BPUTRACED' report -" /dev/null
    [[ $output == *"KB of standard input"*"200 tasks"* ]]
}
