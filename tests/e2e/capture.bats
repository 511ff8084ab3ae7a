#!/usr/bin/env bats
# The capture command: its options, its messages and its exit statuses.
# shellcheck disable=SC2154 # bats sets stderr, and lib sets app and tracer
load lib

# is_wrong_usage MESSAGE ARGUMENT...
is_wrong_usage() {
    run --separate-stderr -2 "$BPUTRACED" "${@:2}"
    echo "$stderr"
    [[ $stderr == *"$1"* && $stderr == *--help* && -z $output ]]
}

# hide_symbol LIBRARY TEXT: renames it in place, under a program that has already bound it.
hide_symbol() {
    grep -aob "$2" "$1" | cut -d: -f1 | while read -r offset; do
        printf x | dd of="$1" bs=1 seek=$((offset + 1)) conv=notrunc status=none
    done
}

reason() {
    jq -r '.[] | select(.name == "capture_end").args.reason' trace.json
}

@test "--version, and every option of --help is in the man page" {
    run -0 "$BPUTRACED" --version
    [[ $output == "bputraced "[0-9]* ]]
    manual=$(MANWIDTH=200 man --warnings -l "$REPOSITORY/docs/bputraced.1" 2>warnings)
    [[ ! -s warnings ]]
    commands=$("$BPUTRACED" --help | awk 'listed { print $1 } /^Commands:/ { listed = 1 }')
    [[ $commands == *report* ]]
    for command in '' $commands; do
        [[ $manual == *"bputraced $command"* ]]
        "$BPUTRACED" ${command:+"$command"} --help >help
        mapfile -t options < <(grep -oE -- '--[a-z][a-z-]+' help)
        for option in "${options[@]}"; do
            [[ $manual == *"$option"* ]] || { echo "missing: $command $option" && false; }
        done
    done
}

@test "wrong usage is named" {
    is_wrong_usage 'say what to trace'
    is_wrong_usage 'write --pid 9067' 9067
    is_wrong_usage 'no option --bogus' --bogus
    is_wrong_usage 'process ids' --pid 12x
    is_wrong_usage 'only one of' --pid 1 --all
    is_wrong_usage 'a time' --pid 1 -d soon
    is_wrong_usage 'a size' --pid 1 --buffer 3
    is_wrong_usage 'ringbuf' --pid 1 --backend quick
    is_wrong_usage 'a command must follow' --
    is_wrong_usage 'same file' --pid 1 -o a --save-events a
}

@test "no such process, no rights and an unwritable output each say what to do, and destroy nothing" {
    echo precious >trace.json
    run -1 "$BPUTRACED" --pid 4194999 -o trace.json
    [[ $output == *"no such process"*pgrep* ]]

    start_app ucp
    run -1 setpriv --reuid 65534 --regid 65534 --clear-groups /proc/self/fd/9 --pid "$app" -o /dev/null 9<"$BPUTRACED"
    [[ $output == *"no permission"*sudo* ]]
    run -1 "$BPUTRACED" --pid "$app" -o missing/trace.json
    [[ $output == *"cannot write missing/trace.json"*"Make its folder"* ]]
    run -1 "$BPUTRACED" -o trace.json -- ./absent
    [[ $output == *"cannot run ./absent"* ]]
    [[ $(cat trace.json) == precious ]]
}

@test "a process without the runtime is waited for" {
    start sleep.log sleep 600
    run -0 "$BPUTRACED" --pid "$pid" -d 200ms -o trace.json
    [[ $output == "bputraced: waiting for process $pid"* ]]
    [[ $(count '.cat == "meta"') == 2 && $(reason) == duration ]]
}

@test "with no options but --pid, Ctrl-C leaves a dated trace and a summary" {
    start_app dnn1
    start_tracer --pid "$app"
    eventually grep -qs '"cat":"task"' bpu-2*.json
    kill -INT "$tracer"
    wait "$tracer"
    grep -qE '^demo +[0-9,]+ ' tracer.log
    grep -q '0 events lost' tracer.log
    grep -q "^Trace: $(echo bpu-2*.json) " tracer.log
    mv bpu-2*.json trace.json
    [[ $(reason) == signal ]]
    jq -e '.[0].args | .format == 1 and .backend == "ringbuf" and (.command | test("app")) and .host and .wall_clock' \
        trace.json
    jq -e '.[-1].args.tasks == (map(select(.cat == "task")) | length)' trace.json
    kill -0 "$app"
}

@test "a terminal gets a live line" {
    run -0 script -qec "stty cols 100; '$BPUTRACED' -o trace.json -- ./ucp/app --duration 1.5" /dev/null
    [[ $output == *" tasks, "*"/s, 0 events lost. Ctrl-C"* ]]
}

@test "standard output holds the trace alone, and .gz is compressed" {
    "$BPUTRACED" -o - -- ./ucp/app --tasks 10 >trace.json 2>tracer.log
    holds 'length == 10'
    "$BPUTRACED" -o trace.json.gz -- ./ucp/app --tasks 11
    gzip -df trace.json.gz
    holds 'length == 11'
}

@test "a command's status is ours, unless we end it" {
    run -7 "$BPUTRACED" -o trace.json -- sh -c 'exit 7'
    run -137 "$BPUTRACED" -o trace.json -- sh -c 'kill -KILL $$'
    run -0 "$BPUTRACED" -o trace.json -d 300ms -- ./ucp/app
    [[ $output == *checksum=* && $(reason) == duration ]]
}

@test "a command gets our signals, and runs as --user" {
    start_tracer -o trace.json -- ./dnn1/app --wait
    await_line tracer.log '^ready'
    kill -USR1 "$tracer"
    eventually grep -q '"cat":"task"' trace.json
    kill -TERM "$tracer"
    wait "$tracer"
    grep -q checksum= tracer.log
    run --separate-stderr -0 "$BPUTRACED" -o trace.json --user nobody -- id -u
    [[ ${lines[0]} == 65534 ]]
}

@test "saved events convert to the very same trace" {
    for generation in dnn1 ucp; do
        start_app "$generation" --threads 4
        attach -d 300ms --save-events events
        wait "$tracer"
        "$BPUTRACED" convert events -o again.json
        cmp trace.json again.json
        kill "$app"
    done
}

@test "saved events are whole when the program is in a call as the capture stops" {
    start_app ucp --threads 8 --model fast=bpu:1us
    for _ in 1 2 3 4; do
        attach -d 50ms --save-events events
        wait "$tracer"
        run -0 "$BPUTRACED" convert events -o again.json
        [[ $output != *damaged* ]]
        cmp trace.json again.json
    done
}

@test "the vendor's layout has a row a task, with its names and keys" {
    for generation in dnn1 ucp; do
        "$BPUTRACED" --layout vendor -o trace.json -- "./$generation/app" --tasks 5
        jq -e 'map(select(.name == "ExecuteFC")) | length == 5 and all(.tid == .args[0].task_id and
            .args[0].desc == "demo" and .args[0]["execute fc time"] > .args[0]["submit fc time"])' trace.json
    done
}

@test "a missing symbol costs a feature and a notice, never the capture" {
    LD_BIND_NOW=1 start_app ucp-later --wait --tasks 50 --threads 4 --linger 100ms
    hide_symbol ucp-later/libhbucp.so 7SetDone
    hide_symbol ucp-later/libhbucp.so 7GetOpId
    attach
    kill -USR1 "$app"
    wait "$tracer"
    grep -q 'libhbucp.so has no .*SetDone.*ends with its last operator' tracer.log
    holds 'length == 50 and all(.args.pairing == "exact")'
}

@test "every way to attach gives the same tasks" {
    for way in tracefs pmu; do
        BPUTRACED_ATTACH=$way trace ucp --tasks 20
        is_true --all-exact
    done
    "$BPUTRACED" --no-return-probes -o trace.json -- ./dnn1/app --truth app.truth --tasks 20
    is_true --all-exact
}
