#!/usr/bin/env bats
# Every way to start and finish a task, checked against the simulator's truth. It runs on each back end.
load lib

ALL_BPU=(--model 'resnet=bpu:1ms')
WITH_OPERATORS=(--model 'a_detector_with_a_long_name=bpu:1500us,Softmax:100us,bpu:700us,Dequantize:50us')
TWO_MODELS=(--model 'small=bpu:400us,Softmax:50us' --model 'large=bpu:1500us')

# on_both OPTION...: exact on UCP, and no FC wrong on DNN 1.x. It keeps GENERATION.json and GENERATION.out.
on_both() {
    trace_late ucp "$@"
    is_true --all-exact
    cp trace.json ucp.json
    cp app.log ucp.out
    trace_late dnn1 "$@"
    is_true
    cp trace.json dnn1.json
    cp app.log dnn1.out
}

holds_on_both() {
    holds "$1" ucp.json
    holds "$1" dnn1.json
}

@test "UCP: the vendor's four workloads are exact" {
    for threads in 1 8; do
        trace_late ucp "${ALL_BPU[@]}" --threads "$threads" --tasks 200
        is_true --all-exact
        trace_late ucp "${WITH_OPERATORS[@]}" --threads "$threads" --tasks 200
        is_true --all-exact
    done
}

@test "UCP: a build with other private offsets is exact too" {
    trace_late ucp-later "${WITH_OPERATORS[@]}" --threads 8 --cores 2 --tasks 300
    is_true --all-exact
}

@test "DNN 1.x: with one thread, all but the first few are exact" {
    trace_late dnn1 "${ALL_BPU[@]}" --tasks 100
    is_true --all-exact --after 2
    trace_late dnn1 "${WITH_OPERATORS[@]}" --shared-input --tasks 100
    is_true --all-exact --after 2
}

@test "DNN 1.x: at 8 threads, no FC is wrong with distinct inputs" {
    trace_late dnn1 "${ALL_BPU[@]}" --threads 8 --tasks 400
    is_true
    trace_late dnn1 "${ALL_BPU[@]}" --threads 8 --tasks 400 --image --cores 2 --x3
    is_true
}

@test "DNN 1.x: at 8 threads, at most 2% are wrong with operators" {
    trace_late dnn1 "${WITH_OPERATORS[@]}" --threads 8 --tasks 500
    is_true --max-wrong 2
}

@test "DNN 1.x: at 8 threads, at most 5% are wrong with shared inputs" {
    trace_late dnn1 "${ALL_BPU[@]}" --threads 8 --tasks 1000 --shared-input
    is_true --max-wrong 5
}

# with_late_threads OPTION...: 8 threads on two cores. The runtime's scheduler and the callers are often late, so
# steps come in bursts as on a busy machine. The run is long, so that one real delay counts for little.
with_late_threads() {
    trace_late dnn1 "$@" --threads 8 --cores 2 --jitter 20 --tasks 3000 --plant stall%8:3ms --plant slow-wake%3:1ms
    is_true --max-wrong 4
    [[ $(count '.cat == "bpu"') == 3000 ]]
}

@test "DNN 1.x: with late threads and one shared input, under 4% are wrong and every FC has a slice" {
    with_late_threads --model m=bpu:300us --shared-input
    with_late_threads --model m=bpu:300us,Dequantize:50us --shared-input
}

@test "DNN 1.x: with late threads and an operator first, under 4% are wrong and every FC has a slice" {
    # Only the planted delays count here. How often a woken thread preempts an operator's differs between machines.
    chrt --batch -p 0 "$BASHPID"
    with_late_threads --model m=Quantize:100us,bpu:300us,Dequantize:50us
}

@test "DNN 1.x: custom ids name an operator's task, unless the argument is unrelated" {
    for ctrl in task unrelated; do
        trace_late dnn1 "${WITH_OPERATORS[@]}" --threads 4 --tasks 500 --custom-ids count --forward-ctrl "$ctrl"
        is_true --max-wrong 2
    done
}

@test "DNN 1.x: ROI tasks and resizes" {
    trace_late dnn1 "${ALL_BPU[@]}" --roi 3 --threads 2 --tasks 60
    is_true
    trace_late dnn1 "${ALL_BPU[@]}" --assign 0/resize --tasks 60
    is_true
}

@test "UCP: synchronous tasks, and tasks that are no inferences" {
    trace_late ucp "${WITH_OPERATORS[@]}" --sync --threads 3 --tasks 90
    is_true --all-exact
    trace_late ucp "${ALL_BPU[@]}" --assign 0/resize --tasks 60
    is_true
    holds 'map(.name) | unique == ["VPTask", "resnet"]'
}

@test "several models in one task" {
    on_both "${TWO_MODELS[@]}" --assign 0+1 --tasks 60
    holds_on_both 'length == 60 and all(.name == "small+large")'
}

@test "several models, priorities and two cores" {
    on_both --model a=bpu:400us --model b=bpu:1500us --threads 4 --priority 0,100 --cores 2 --core any,any,0,1 \
        --tasks 300
}

@test "several tasks in flight from one thread" {
    on_both "${ALL_BPU[@]}" --in-flight 12 --tasks 200
}

@test "callbacks" {
    on_both "${ALL_BPU[@]}" --callback --threads 2 --tasks 200
}

@test "waits on another thread" {
    on_both "${ALL_BPU[@]}" --waiter --threads 2 --tasks 100
}

@test "a wait that times out, then succeeds or is given up" {
    for after in wait release; do
        on_both "${ALL_BPU[@]}" --tasks 30 --timeout 100 --after-timeout "$after" --plant slow-segment@10:150ms
    done
    holds_on_both 'map(select(.args.status == "timeout")) | length >= 1'
}

@test "errors, refusals and cancels" {
    on_both --model m=bpu:5ms --tasks 40 --plant error@5 --plant refuse@10 --plant bad-core@15 --plant cancel@20:1ms
    holds '["TASK_RUN_FAILED", "INVALID_ARGUMENT", "ok"] - map(.args.status) == []' ucp.json
    holds '["RUN_TASK_FAILED", "INVALID_ARGUMENT", "ok"] - map(.args.status) == []' dnn1.json
}

@test "an operator that throws harms nothing" {
    on_both "${WITH_OPERATORS[@]}" --tasks 30 --plant throw%7
    grep -q 'tasks=30 ok=26' ucp.out
    grep -q 'tasks=30 ok=26' dnn1.out
}

@test "a user's own operator, in a file of its own" {
    HB_DNN_PLUGIN_PATH=$PWD/dnn1/libplugin.so trace_late dnn1 --model m=bpu:300us,Plugin:100us --tasks 20
    is_true
    [[ $(count '.cat == "cpu_op"') == 20 ]]
}

@test "a command is seen from its first task, with its model's loading" {
    for generation in dnn1 ucp; do
        trace "$generation" "${WITH_OPERATORS[@]}" --tasks 20
        is_true --all-exact
        [[ $(count '.name == "ModelLoad"') == 1 ]]
        holds 'all(.args.desc_guessed | not)'
    done
}

@test "models that are unloaded and loaded again get their new names" {
    for generation in dnn1 ucp; do
        trace "$generation" "${ALL_BPU[@]}" --tasks 20 --rounds 3
        is_true
    done
}
