#!/usr/bin/env bats
# Findings on programs with a known limit. Figures are held against the program's own measurement.

load lib
load reporting

setup_file() {
    g++ -std=c++17 -Wall -Wextra -Werror -pthread "$REPOSITORY/tests/targets/loops.cpp" -o "$BATS_FILE_TMPDIR/loops" \
        -L"$REPOSITORY/build/sim/dnn1" -Wl,-rpath,\$ORIGIN/dnn1 -ldnn -lsimboard
}

# loop_has SHAPE FILTER: holds for each finding, on uprobes and the agent at once. $own is what the program measured.
loop_has() {
    local backend tracers=()
    for backend in ringbuf agent; do
        mkdir "$1-$backend"
        cp -r dnn1 "$BATS_FILE_TMPDIR/loops" "$1-$backend"
        start "$1-$backend.log" "${URGENT[@]}" "$BPUTRACED" --backend "$backend" -o "$1-$backend.json" -- "$1-$backend/loops" "$1"
        tracers+=("$pid")
    done
    for pid in "${tracers[@]}"; do wait "$pid"; done
    for backend in ringbuf agent; do
        reports "$(grep '^{' "$1-$backend.log") as \$own | def close(to): near(to; to / 10); .findings | all($2)" "$1-$backend.json"
    done
}

# shellcheck disable=SC2016 # jq's variable
IS_PACED='.limit == "application" and .reasons[0] == "input" and (.spare_us | close($own.asleep_us))'

@test "a loop that waits for its camera has time to spare, with one model or one for each box" {
    loop_has camera "$IS_PACED"
    loop_has boxes "$IS_PACED and (.text | test(\"The same loop also runs\"))"
}

@test "a loop that blocks is not taken for one that waits for input" {
    loop_has write '.reasons[0] == "blocked" and .spare_us == null and (.next | test("--off-cpu"))
        and (.text | test("ms in [a-z_:]*sleep_until \\(.*nanosleep"))'
}

@test "code on a CPU is found between tasks, and while a result is ready" {
    for shape in compute overlap; do
        loop_has "$shape" '.limit == "application" and any(.reasons[]; . == "own_code") and (.text | test("Your code.* compute"))'
    done
}

@test "another model's task is not the caller's code" {
    # Its tasks take 38 ms a round. Only a busy CPU can make it much slower than that.
    # shellcheck disable=SC2016 # jq's variable
    loop_has two-models '(.text | test("Your code") | not) and (.limit == "bpu" and .reasons[0] == "core_busy"
        or $own.per_second < 23 and .reasons[0] == "cpu_contention")'
}

@test "a pool of workers, and a new thread for each task, are one loop" {
    loop_has pool ".reasons[0] == \"input\" and (.spare_us | close(\$own.outside_us)) and (.text | test(\"4 threads\"))"
    # It sleeps in a delay, and on a busy machine the lengths of those sleeps may rightly tell nothing.
    loop_has new-threads '.reasons - ["input", "cpu_contention", "not_measured"] == []
        and (.text | test("The same program also runs"))'
}

@test "a pool whose feeder has no time to spare is limited by that thread" {
    loop_has slow-feeder 'any(.reasons[]; . == "own_code") and .spare_us == null
        and (.text | test("The thread that feeds it limits it.* compute"))'
}

@test "saved events name the same function as the trace, and sampling can be switched off" {
    local app=(dnn1/app --model m=bpu:1ms --user-cpu 20ms --tasks 40)
    "$BPUTRACED" -o on.json --save-events on.events -- "${app[@]}"
    for file in on.json on.events; do
        reports '.findings[0].text | test("preprocess_frame")' "$file"
    done
    "$BPUTRACED" -o off.json --no-sampling -- "${app[@]}"
    reports '.findings[0].text | test("Your code") and (test("preprocess_frame") | not)' off.json
    run -1 grep '"sample"' off.json
}

@test "an off-CPU graph has the runtime's idle threads only if asked" {
    "$BPUTRACED" flame --off-cpu --archive samples -- dnn1/app --model m=bpu:5ms --tasks 40
    "$BPUTRACED" flame samples -o some.folded
    "$BPUTRACED" flame samples --idle-threads -o all.folded
    grep -q WaitTaskDone some.folded
    grep -v 'waiting for a CPU' some.folded >asleep.folded
    for idle in 'dnn_schedule;.*pthread_cond_wait' 'bpu_reader0;.*nanosleep'; do
        grep -q "$idle" all.folded
        run -1 grep "$idle" asleep.folded
    done
}

@test "a task that hangs or fails is not the caller's code, and its incident gives its time" {
    for trouble in "stuck@5 --timeout 1000 --after-timeout leak" "slow-segment@5:1 --plant error@5"; do
        # shellcheck disable=SC2086 # several words
        trace dnn1 --model m=bpu:5ms --tasks 20 --plant $trouble
        reports '(.findings[0] | .limit == "runtime" and .reasons[0] == "failed_tasks")
            and .models[0].between_us.max < 500000
            and (any(.frames[].stages[]; .kind == "other" and .max > 500000) | not)
            and (.incidents[0] | .value_us >= 1000000 and (.text | test(" 1\\.[0-9] s")))' trace.json
    done
}

@test "a task that is never released does not make a late frame" {
    for way in "" --waiter --callback; do
        # shellcheck disable=SC2086 # it may be no word
        trace dnn1 --model m=bpu:10ms --rate 30 --tasks 60 --plant leak@20 --plant slow-segment@20:600ms $way
        reports '.frames[0] | .count >= 55 and .latency_us.max < 300000' trace.json
    done
}

@test "a program that releases no task is not said to have no result" {
    trace dnn1 --model m=bpu:1ms --rate 60 --tasks 90 --plant leak%1
    reports '.models[0].never_released == 32 and (any(.frames[]; .count == 0) | not)' trace.json
}

@test "a program that is started three times is one loop, and not a pool of threads" {
    "$BPUTRACED" -o trace.json -- sh -c 'for run in 1 2 3; do ./dnn1/pipeline --frames 30 --buffers 30; sleep 0.5; done'
    reports '.tasks == 90 and (.frames[0].per_second | . > 27 and . < 33)
        and (.findings[0].text | test("while in use.*paced by its input.*thread camera0"))' trace.json
}

@test "two workers share their camera's frames, also if each run had another feeder" {
    "$BPUTRACED" -o trace.json -- \
        sh -c 'for run in 1 2 3; do ./dnn1/pipeline --load pool --postprocess 10ms --frames 30; done'
    reports '.findings[0].spare_us | . > 0 and . < 33400' trace.json
}

@test "without thread states, the time in the camera's call shows the wait for input" {
    "$BPUTRACED" -o trace.json --thread-states off -- ./dnn1/pipeline --frames 45
    reports '.findings[0] | .reasons[0] == "input" and (.text | test("waits for the next frame"))' trace.json
}

@test "three traces of a program with one thread have one thread" {
    for run in 1 2 3; do
        "$BPUTRACED" -o "$run.json" -- ./dnn1/app --model m=bpu:2ms --user-cpu 10ms --tasks 20
    done
    reports '.findings[0].text | test("thread infer0 spends")' 1.json 2.json 3.json
}

@test "the next command starts the program again, with its words as they were" {
    # shellcheck disable=SC2016 # it must stay text
    local name='it'\''s "$m"; x'
    trace dnn1 --model "$name=bpu:1ms" --user-cpu 20ms --tasks 15
    next=$("$BPUTRACED" report trace.json --json | jq -r '.findings[0].next')
    rm app.truth
    PATH=$(dirname "$BPUTRACED"):$PATH sh -c "${next#sudo }" >next.log 2>&1
    compgen -G 'flame-*.svg'
    # shellcheck disable=SC2016 # jq's variable
    jq -es --arg name "$name" 'map(select(.kind == "inference")) | all(.models == [$name])' app.truth
}
