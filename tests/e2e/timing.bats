#!/usr/bin/env bats
# The trace's times against the simulator's. It runs on each back end.
load lib

# Each part of these tasks is far longer than the error that truth_timing.py allows.
MODEL=(--model 'm=bpu:2ms,Softmax:1ms,bpu:1ms' --operators-sleep)

@test "with one thread, each part and each slice has its true time" {
    for generation in dnn1 ucp; do
        trace_late "$generation" "${MODEL[@]}" --tasks 100 --plant stall%1:1ms --plant late%1:1ms
        is_true --times
    done
}

@test "so they have when tasks queue for the core" {
    for generation in dnn1 ucp; do
        trace_late "$generation" "${MODEL[@]}" --tasks 150 --threads 4
        is_true --times --max-wrong 5
    done
}
