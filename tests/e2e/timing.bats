#!/usr/bin/env bats
# The trace's times against the simulator's. It runs on each back end.
# shellcheck disable=SC2154 # lib sets app and tracer
load lib

# Each part of these tasks is far longer than the error that truth_timing.py allows.
MODEL=(--model 'm=bpu:2ms,Softmax:1ms,bpu:1ms' --operators-sleep)

# times_are_true OPTION...
times_are_true() {
    for generation in dnn1 ucp; do
        start_app "$generation" "${MODEL[@]}" "$@" --wait --linger 100ms
        # UCP's FCs are seen to end when its thread wakes up. On a busy machine, `nice` leaves that milliseconds late.
        chrt --all-tasks --fifo --pid 1 "$app" || echo "no real-time priority: a busy machine may fail this test"
        attach
        kill -USR1 "$app"
        wait "$app"
        wait "$tracer"
        is_true --times --max-wrong 5
    done
}

@test "with one thread, each part and each slice has its true time" {
    times_are_true --tasks 100 --plant stall%1:1ms --plant late%1:1ms
}

@test "so they have when tasks queue for the core" {
    times_are_true --tasks 150 --threads 4
}
