#!/usr/bin/env bats
# What users stored with a released version opens, whole. tests/fixtures/README.md describes the files.
load service
load reporting

FIXTURES=$REPOSITORY/tests/fixtures

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

# keeps_all OLD NEW: each slice, counter and mark of one trace is in the other, with its times and args.
keeps_all() {
    jq -en --slurpfile old "$1" --slurpfile new "$2" '
        def facts: map(select(.ph | IN("X", "C", "i")) | del(.tid, .args.version));
        def is_kept($was): . * $was == .;
        ($new[0] | facts) as $now | $old[0] | facts
        | all(. as $was | any($now[]; is_kept($was)) or ("lost: \($was)\n" | halt_error))'
}

@test "saved events give all that their capture's trace had" {
    for events in "$FIXTURES"/*.events; do
        "$BPUTRACED" convert "$events" -o trace.json
        # One task follows a failed wait, which this old trace still counts as time between tasks.
        jq 'map(if .args.between_us == 9029.298 then
            .args += {between_us: 2065.475, between_running_us: 52.209, between_waiting_us: 0} else . end)' \
            "${events%.events}.json" >expected.json
        keeps_all expected.json trace.json
        [[ $(count '.cat == "task"') == $(count '.cat == "task"' "${events%.events}.json") ]]
    done
}

@test "a trace in lanes converts with nothing lost, also gzipped" {
    for trace in "$FIXTURES"/format-1{,-varied}-{dnn1,ucp}.json; do
        gzip <"$trace" >trace.json.gz
        "$BPUTRACED" convert trace.json.gz -o trace.json
        keeps_all "$trace" trace.json
    done
}

@test "a trace in either layout reports its tasks and steps" {
    for trace in "$FIXTURES"/format-1-{dnn1,ucp}{,-vendor}.json; do
        reports '.models | length == 1 and (.[0] | .name == "demo" and .statuses.ok == 6 and .bpu_us.min > 1000
            and (.steps | map([.kind, .count])) == [["bpu", 6], ["cpu", 6]])' "$trace"
    done
}

@test "the flight recorder's trace reports its incident" {
    reports '.tasks == 4 and any(.incidents[]; .cause == "error" and .task_id == 10)' "$FIXTURES/format-1-incident.json"
}

@test "convert keeps the flight recorder's mark of its incident" {
    "$BPUTRACED" convert "$FIXTURES/format-1-incident.json" -o trace.json
    mark=$(grep '"cat":"incident"' "$FIXTURES/format-1-incident.json")
    [[ $(grep '"cat":"incident"' trace.json) == "$mark" ]]
}

@test "a profile archive gives its stacks" {
    for format in 1 2; do
        "$BPUTRACED" flame "$FIXTURES/format-$format.archive" -o again.folded
        diff "$FIXTURES/format-$format.folded" again.folded
    done
}

@test "a configuration is read to its last line" {
    need_root
    enter_test_folder
    start_robot
    start_service --config "$FIXTURES/format-1.conf"
    eventually test -s robot.prom
    on_robot "$BPUTRACED" status --socket /run/robot.socket --json >status.json
    satisfies ".backend == \"perfbuf\" and .out_dir == \"$(realpath 'robot traces')\"" <status.json
    start_on_robot app.log ./ucp/app --model yolo=bpu:50ms
    await_line service.log '; trace: .*robot traces/.*-slow.json$'
    jq -e '.[0].args.layout == "vendor"' 'robot traces'/*-slow.json
}

@test "compare-builds names each output that differs, and a file that cannot be read" {
    # shellcheck disable=SC2016 # for that script
    printf '#!/bin/sh\n"%s" "$@" || exit\n[ "$2" != --csv ] || echo more\n' "$BPUTRACED" >changed
    chmod +x changed
    run -0 "$REPOSITORY/scripts/compare-builds" "$BPUTRACED" "$BPUTRACED" "$FIXTURES/format-1-ucp.events"
    [[ $output == "6 outputs are the same, and 0 "* ]]
    TMPDIR=$PWD run -1 "$REPOSITORY/scripts/compare-builds" "$BPUTRACED" changed "$FIXTURES/format-1-ucp.events"
    [[ ${#lines[@]} == 2 && ${lines[0]} == *"format-1-ucp.events: report --csv: the output differs"* ]]
    TMPDIR=$PWD run -1 "$REPOSITORY/scripts/compare-builds" "$BPUTRACED" "$BPUTRACED" absent
}
