#!/usr/bin/env bats
# --probe through the agent.
# shellcheck disable=SC2154 # lib.bash sets pid and tracer
load agent

setup() {
    enter_test_folder
}

teardown() {
    end_started
}

# start_caller [VARIABLE=VALUE]
start_caller() {
    mkfifo input
    # shellcheck disable=SC2016 # the inner shell expands these
    start app.log sh -c 'exec env "$@" wait <>input' sh "$@" "$TARGETS/caller"
    app=$pid
    await_line app.log '^ready'
}

finish_caller() {
    echo >input
    wait "$app"
    grep 'all correct' app.log
}

@test "a command's functions are timed whatever their signature, and those out of reach are named" {
    run -0 "$BPUTRACED" --backend agent -o trace.json --probe 'libsignatures:sig_*' -- "$TARGETS/caller"
    [[ $output == *"all correct"* && $output != *"started in process"* ]]
    [[ $output == *"cannot see sig_hidden in libsignatures.so."*"not in the dynamic symbol table"* ]]
    [[ $output == *"cannot see the calls of sig_protected in libsignatures.so."*"called directly"* ]]
    has_every_signature
    [[ $(probe_calls sig_recursive) == 210 ]]
}

@test "a pattern with nothing that the agent can hook is refused" {
    run -1 "$BPUTRACED" --backend agent -o trace.json --probe "$TARGETS/libsignatures.so:sig_hidden" -- "$TARGETS/caller"
    [[ $output == *"matches no function that the agent can hook"* ]]
    run "$BPUTRACED" --backend agent -o trace.json --probe libc:_setjmp -- "$TARGETS/caller"
    [[ $output == *"not safe to hook"* ]]
}

@test "--inject starts --probe in a program that never calls the runtime" {
    need_root
    start_caller
    start_tracer --backend agent --inject --pid "$app" -o trace.json --probe 'libsignatures:sig_*'
    finish_caller
    wait "$tracer"
    has_every_signature
    grep 'pointers to timed functions' tracer.log
}

@test "a preloaded agent that makes no hooked call is said not to have started" {
    start_caller LD_PRELOAD="$AGENT"
    run -0 "$BPUTRACED" --backend agent --pid "$app" -d 100ms -o trace.json --probe libsignatures:sig_many
    [[ $output == *"--probe has not started in process $app"* ]]
    finish_caller
}

@test "two tracers of a running program each get their own functions, and every task" {
    start app.log env LD_PRELOAD="$AGENT" ./dnn1/app --tasks 20 --wait --linger 300ms
    app=$pid
    await_line app.log '^ready'
    start first.log "$BPUTRACED" --backend agent --pid "$app" -o first.json --probe libdnn:hbDNNWaitTaskDone
    first=$pid
    await_line first.log '^bputraced: tracing'
    start_tracer --backend agent --pid "$app" -o trace.json --probe libdnn:hbDNNReleaseTask
    kill -USR1 "$app"
    wait "$app" "$first" "$tracer"
    has_whole_tasks 20
    [[ $(probe_calls hbDNNReleaseTask) == 20 && $(count '.cat == "probe"') == 20 ]]
    grep "probe has started in process $app" tracer.log
    mv first.json trace.json
    has_whole_tasks 20
    [[ $(probe_calls hbDNNWaitTaskDone) == 20 && $(count '.cat == "probe"') == 20 ]]
}

@test "a library that is loaded later is probed from its first call, also in children" {
    "$BPUTRACED" --backend agent -o trace.json --probe libhbucp:hbUCPReleaseTask -- \
        ./ucp/app --tasks 10 --fork 2 --dlopen 0.1
    [[ $(probe_calls hbUCPReleaseTask) -ge 20 ]]
    has_whole_tasks "$(probe_calls hbUCPReleaseTask)"
}
