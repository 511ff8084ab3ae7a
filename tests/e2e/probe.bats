#!/usr/bin/env bats
# shellcheck disable=SC2154 # the helpers set target, tracer and app
load lib
load profiling

setup_file() {
    build_targets stages oddities libhidden.so
}

setup() {
    need_root
    enter_test_folder
    cp "$TARGETS"/* .
}

calls() {
    count ".cat == \"probe\" and .name == \"$1\""
}

# probe_late MODE: attaches to a process that is already there, and lets it run its 10 rounds.
probe_late() {
    start target.log ./stages "$1" 10
    target=$pid
    await_line target.log '^ready'
    start_tracer --backend "$BACKEND" --pid "$target" --probe stages:preprocess -o trace.json
    kill -USR1 "$(awk '/^ready/ { print $2 }' target.log)"
    wait "$target"
    wait "$tracer"
}

@test "every call that returns is a slice, and exceptions, longjmp and coroutines come to no harm" {
    run -0 "$BPUTRACED" --backend "$BACKEND" -o trace.json --probe 'stages:*process' --probe stages:throws \
        --probe jumps --probe ./stages:yields -- ./stages now 20
    [[ $output == *"done 20"* ]]
    [[ $(calls preprocess) == 20 && $(calls vision::postprocess) == 60 && $(calls yields) == 20 ]]
    [[ $(calls throws) == 10 && $(calls jumps) == 10 ]]
    [[ $(count '.name == "preprocess" and .dur < 2000') == 0 ]]
    grep -E '^preprocess +20 ' <<<"$output"
    "$BPUTRACED" report trace.json --json | jq -e '.probes[] | select(.name == "preprocess") | .count == 20 and .p50 >= 1990'
}

@test "a tail call ends both functions" {
    "$BPUTRACED" --backend "$BACKEND" -o trace.json --probe stages:hands_over --probe stages:finish -- ./stages now 5
    [[ $(calls hands_over) == 5 && $(calls finish) == 5 ]]
    [[ $(count '.name == "hands_over" and .dur < 200') == 0 ]]
}

@test "a running process is probed, and its twin is not" {
    start twin.log ./stages now 100000
    probe_late on-signal
    [[ $(calls preprocess) == 10 && $(count ".cat == \"probe\" and .pid != $target") == 0 ]]
}

@test "a process whose main thread has exited is probed" {
    probe_late worker
    [[ $(calls preprocess) == 10 ]]
}

@test "a forked child is probed" {
    probe_late child
    [[ $(calls preprocess) == 10 ]]
}

@test "probes outlast a main thread that exits during the capture" {
    start_app ucp --wait --main-exits --tasks 100 --user-sleep 10ms
    attach --probe app:sim::Caller::do_own_work
    kill -USR1 "$app"
    wait "$app"
    wait "$tracer"
    (($(calls sim::Caller::do_own_work) >= 50))
}

@test "calls on either side of the main thread's exit are not taken for one long call" {
    start target.log ./oddities dozing 1.5
    dozer=$pid
    start_tracer --backend "$BACKEND" --pid "$dozer" --probe oddities:doze --no-return-probes -o trace.json
    await_line trace.json '"name":"doze"'
    kill -STOP "$tracer"
    kill -USR1 "$dozer"
    sleep 0.3
    kill -CONT "$tracer"
    wait "$tracer"
    jq -e "map(select(.cat == \"probe\").dur) | max <= $(awk '/^longest_us/ { print $2 }' target.log)" trace.json
}

@test "a library that is loaded later is probed" {
    mkdir elsewhere
    mv libhidden.so elsewhere
    # shellcheck disable=SC2016 # the inner shell expands it, so that the path cannot be foreseen
    "$BPUTRACED" --backend "$BACKEND" -o trace.json --probe libhidden:hidden -- \
        sh -c 'folder=$PWD/elsewhere; ./oddities library 0.5 "$folder/libhidden.so"; true'
    (($(calls hidden) > 0))
}

@test "probed functions lie beside the tasks, in a trace that Perfetto loads" {
    "$BPUTRACED" --backend "$BACKEND" -o trace.json --probe app:preprocess_frame -- \
        ./dnn1/app --tasks 20 --user-cpu 1ms --truth app.truth
    (($(calls preprocess_frame) >= 20))
    is_true
    "$BPUTRACED" report trace.json --html report.html
    grep -q '<td>preprocess_frame' report.html
    run "$VIEWERS/perfetto" trace.json
    [[ $status != 77 ]] || skip "needs the viewers"
    [[ $status == 0 ]]
}

@test "a pattern that matches nothing or thousands is named, and the program is not run" {
    run -1 "$BPUTRACED" -o trace.json --probe 'stages:nothing*' -- ./stages now 1
    [[ $output == *"matches no function"*"bputraced list"* && $output != *"done 1"* && ! -e trace.json ]]
    start_target ./stages on-signal 1
    await_line target.log '^ready'
    run -1 "$BPUTRACED" -o trace.json --pid "$target" --probe 'libstdc++:*'
    [[ $output == *"functions, and the limit is 1,000"* ]]
    run -1 "$BPUTRACED" -o trace.json --pid "$target" --probe libabsent:f
    [[ $output == *"names no file that was loaded"* ]]
    run -2 "$BPUTRACED" --pid "$target" --probe stages:
}

@test "the agent says that it cannot probe a function that is not exported" {
    run -1 "$BPUTRACED" --backend agent -o trace.json --probe stages:preprocess -- ./stages now 1
    [[ $output == *"cannot see preprocess in stages"*"not in the dynamic symbol table"* ]]
}
