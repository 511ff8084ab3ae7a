#!/usr/bin/env bats
# What real programs do to a tracer. It runs on each back end.
# shellcheck disable=SC2030,SC2031,SC2154 # lib sets app, pid and tracer
load lib

has_tasks() {
    (($(grep -c '"cat":"task"' "${2:-trace.json}") >= $1))
}

stop_tracer() {
    kill -INT "$tracer"
    wait "$tracer"
}

@test "a program in full flow: every task once, and exact after the first few" {
    for generation in dnn1 ucp; do
        start_app "$generation" --model m=bpu:1ms,cpu:100us,bpu:300us
        attach
        eventually has_tasks 50
        stop_tracer
        kill "$app"
        wait "$app"
        holds 'map(select(.args.status != "partial")) | all(.name == "m") and (.[3:] | all(.args.pairing == "exact"))'
        holds 'map(select(.args.status == "partial")) | length <= 2'
    done
}

@test "tasks have their names although later ones, from another CPU, are read first" {
    (($(nproc) > 1)) || skip "needs two CPUs"
    for generation in dnn1 ucp; do
        start_app "$generation" --model m=bpu:100us,cpu:100us --wait --rate 100
        taskset -a -p -c 1 "$app" >/dev/null
        attach
        kill -STOP "$tracer"
        kill -USR1 "$app"
        sleep 0.2
        taskset -a -p -c 0 "$app" >/dev/null
        sleep 0.2
        kill -CONT "$tracer"
        eventually has_tasks 50
        stop_tracer
        kill "$app"
        wait "$app"
        holds 'map(select(.args.status == "ok")) | length > 40 and all(.name == "m" and .args.bpu_us > 0)'
        jq -e 'map(select(.cat == "cpu_op").name) | unique | length == 1' trace.json
    done
}

@test "the main thread exits, and the workers go on" {
    trace_late dnn1 --main-exits --threads 2 --tasks 100
    is_true
    start_app ucp --main-exits --threads 2
    eventually grep -q zombie "/proc/$app/status"
    attach
    eventually has_tasks 20
}

@test "forked workers are followed" {
    trace_late ucp --fork 3 --tasks 30
    is_true --all-exact
    holds 'map(.pid) | unique | length == 3'
}

@test "a launcher's children are followed, through an exec and after the launcher has gone" {
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- sh -c './dnn1/app --tasks 10; exec env ./dnn1/app --tasks 20'
    holds 'length == 30 and all(.args.pairing == "exact")'
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- sh -c './ucp/app --delay 200ms --tasks 15 &'
    holds 'length == 15'
}

@test "the runtime is loaded after the attach, unloaded, and loaded again" {
    start_app dnn1 --wait-to-load --dlopen 10ms --wait --rounds 2 --tasks 20 --linger 100ms
    attach
    grep -q '^bputraced: waiting' tracer.log
    kill -USR1 "$app"
    await_line tracer.log '^bputraced: tracing'
    await_line app.log '^ready'
    kill -USR1 "$app"
    eventually awk '/^ready/ { rounds++ } END { exit rounds != 2 }' app.log
    kill -USR1 "$app"
    wait "$tracer"
    is_true
}

@test "the libraries were deleted or upgraded on disk" {
    start_app ucp --wait --tasks 30 --linger 100ms
    rm ucp/libhbucp.so ucp/libdnn.so
    cp ucp-later/libdnn.so ucp
    attach
    kill -USR1 "$app"
    wait "$tracer"
    is_true --all-exact
}

@test "the target is in a container" {
    mkdir inside
    # shellcheck disable=SC2016 # for the inner shell
    start app.log unshare --mount --pid --fork --kill-child --mount-proc sh -ec \
        'mount -t tmpfs none inside; cp ucp/* inside; exec inside/app --threads 2'
    await_line app.log '^ready'
    app=$(pgrep -P "$pid")
    attach
    eventually has_tasks 20
    stop_tracer
    holds "all(.pid == $app) and any(.name == \"demo\")"
    threads=$(jq -e 'map(select(.cat == "task").args.thread // empty) | unique[]' trace.json)
    for thread in $threads; do
        [[ -d /proc/$app/task/$thread ]]
    done
}

@test "the tracer is in a container, with the kernel's BTF and without" {
    for hide in true 'mount -t tmpfs none /sys/kernel/btf'; do
        [[ $hide == true || $BACKEND != perfbuf ]] || continue # that back end then says that it cannot
        unshare --mount --pid --fork --mount-proc sh -ec \
            "$hide; '$BPUTRACED' --backend $BACKEND -o trace.json -- ./ucp/app --truth app.truth --tasks 20"
        is_true --all-exact
    done
}

@test "a pid that is used again starts afresh" {
    cat >script <<'END'
for model in first second; do
    echo 499 >/proc/sys/kernel/ns_last_pid
    ./dnn1/app --model $model=bpu:100us --tasks 5
done
END
    unshare --mount --pid --fork --mount-proc "$BPUTRACED" --backend "$BACKEND" -o trace.json -- sh -ec "$(<script)"
    holds 'all(.pid == 500 and .args.status == "ok") and (group_by(.name) | map(length) == [5, 5])'
}

@test "two tracers, two targets, one library: each gets its own tasks" {
    start other.log ./dnn1/app --model other=bpu:500us --bpu bpu
    other=$pid
    await_line other.log '^ready'
    start_app dnn1 --bpu bpu
    attach
    first=$tracer
    mv tracer.log first.log
    app=$other attach -o other.json
    eventually has_tasks 20
    eventually has_tasks 20 other.json
    stop_tracer
    tracer=$first stop_tracer
    holds "all(.pid == $app) and any(.name == \"demo\")"
    holds "all(.pid == $other) and any(.name == \"other\")" other.json
}

@test "another process on the core shows in its row, and as queueing" {
    start other.log ./dnn1/app --model other=bpu:5ms --bpu bpu
    other=$pid
    await_line other.log '^ready'
    start_app dnn1 --model mine=bpu:1ms --bpu bpu --wait --tasks 40 --linger 100ms
    attach
    kill -USR1 "$app"
    wait "$tracer"
    if [[ $BACKEND == agent ]]; then
        holds 'all(.args.split == "partial")'
    else
        (($(count ".cat == \"bpu\" and .name == \"other\" and .args.pid == $other") >= 10))
        holds 'map(.args.bpu_us) | sort | .[20] | . > 900 and . < 1200'
        holds 'map(.args.queue_us) | max > 3000'
    fi
}

@test "a program that is stopped and continued" {
    start_app ucp --threads 2 --wait --tasks 300 --linger 100ms
    attach
    kill -USR1 "$app"
    for _ in 1 2 3; do
        kill -STOP "$app"
        sleep 0.05
        kill -CONT "$app"
    done
    wait "$tracer"
    is_true --all-exact
}

@test "a program that is killed leaves its tasks as partial" {
    start_app dnn1 --threads 2 --wait --plant stuck@3
    attach
    kill -USR1 "$app"
    eventually has_tasks 10
    kill -KILL "$app"
    wait "$tracer"
    holds 'any(.args.status == "partial" and (.args | has("latency_us") | not))'
}

@test "a seccomp allow-list does not kill the program" {
    "$REPOSITORY/tests/targets/build" . jail
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- ./jail ./dnn1/app --truth app.truth --tasks 20
    is_true
}

@test "a symbol with two versions, and a name in a page that was never touched" {
    "$REPOSITORY/tests/targets/build" tiny untouched
    printf untouched >name
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- tiny/untouched name
    holds 'length == 3 and all(.name == "untouched" and .args.status == "ok" and .args.pairing == "none")'
}

@test "calls inside calls of the same kind each keep their return" {
    "$REPOSITORY/tests/targets/build" tiny nested
    for returns in '' --no-return-probes; do
        "$BPUTRACED" --backend "$BACKEND" ${returns:+"$returns"} -o trace.json -- tiny/nested
        holds 'group_by(.name) | map({(.[0].name): length}) | add == {outer: 5, middle: 5, inner: 5}'
        holds 'all(.args | .status == "ok" and .latency_us > 0 and (.desc_guessed | not))'
        [[ $(count '.name == "TaskSubmit"') == 15 ]]
    done
}

@test "odd names stay text" {
    trace ucp --model 'q\x22\x0a\x1b[31m\x5c\xe4\xb8=bpu:100us' --thread-name 't\x22\x0a\xe4' --tasks 5
    holds 'length == 5 and all(.name | startswith("q\"\n\u001b[31m\\"))'
    python3 -c 'import json; json.load(open("trace.json", encoding="utf-8"))'
    run ! grep -q $'\e' tracer.log
}

@test "a full buffer: every event is kept or counted, and later tasks are right again" {
    start_app ucp --model z=bpu:100us --wait
    attach --buffer 16K
    kill -STOP "$tracer"
    kill -USR1 "$app"
    eventually awk "/^voluntary/ { all += \$2 } END { exit all < 2000 }" /proc/"$app"/task/*/status
    kill -CONT "$tracer"
    eventually has_tasks 300
    kill "$app"
    wait "$tracer"
    jq -e '.[-1].args.lost_events as $lost | $lost > 1000 and
        (map(select(.name == "events_lost").args.events) | add) == $lost' trace.json
    grep -qE '[1-9][0-9,]* events lost' tracer.log
    holds '.[-200:] | any(.args.status == "ok" and .args.pairing == "exact")'
}
