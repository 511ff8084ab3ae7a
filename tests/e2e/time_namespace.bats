#!/usr/bin/env bats
# A time namespace shifts the clock of the tracer or of its target, but not that of BPF and perf events.
load agent

AHEAD=(unshare --time --monotonic 100000 --fork)
BEHIND=(unshare --time --monotonic -2 --fork)
APP=(dnn1/app --model 'm=bpu:2ms,Softmax:500us' --tasks 50 --delay 100ms)

setup() {
    need_root
    [[ -e /proc/self/ns/time ]] || skip "the kernel has no time namespaces"
    enter_test_folder
}

# All tasks lie within the capture, which is short, and thread states lie among the tasks.
has_right_times() {
    has_whole_tasks 50
    holds 'map(.args.bpu_us) | sort | .[25] | . > 1500 and . < 10000'
    jq -e 'def at(name): .[] | select(.name == name).ts;
        at("capture_start") as $from | at("capture_end") as $to |
        map(select(.cat == "task").ts) as $tasks | map(select(.cat == "thread_state").ts) as $states |
        $to - $from < 60e6 and ($tasks | min > $from + 100e3 and max < $to and max - min > 100e3) and
        ($states | map(select(. > ($tasks | min) and . < ($tasks | max))) | length > 10)' trace.json
}

@test "a tracer in a time namespace has the right times, on every back end" {
    for backend in ringbuf perfbuf agent; do
        "${AHEAD[@]}" "$BPUTRACED" --backend "$backend" -o trace.json -- "${APP[@]}"
        has_right_times
    done
    "${BEHIND[@]}" "$BPUTRACED" -o trace.json -- "${APP[@]}"
    has_right_times
}

@test "a target in a time namespace has the right times, on every back end" {
    for backend in ringbuf perfbuf agent; do
        "$BPUTRACED" --backend "$backend" -o trace.json -- "${AHEAD[@]}" "${APP[@]}"
        has_right_times
    done
    "${AHEAD[@]}" "$BPUTRACED" --backend agent -o trace.json -- "${BEHIND[@]}" "${APP[@]}"
    has_right_times
}

@test "flame and stat work in a time namespace" {
    for seconds in 100000 -2; do
        shifted=(unshare --time --monotonic "$seconds" --fork "$BPUTRACED")
        # The callers' time between tasks is found by matching samples with tasks.
        "${shifted[@]}" flame --during between -o flame.folded -- \
            "${AHEAD[@]}" dnn1/app --model m=bpu:1ms --user-cpu 5ms --tasks 60
        (($(awk '{ samples += $NF } END { print samples }' flame.folded) > 20))
        "${shifted[@]}" stat --json -- sleep 0.2 | jq -e '.seconds | . >= 0.2 and . < 60'
    done
}
