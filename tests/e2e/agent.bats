#!/usr/bin/env bats
# What is special to the agent. The tests that every back end must pass are in the other files.
# shellcheck disable=SC2154,SC2030,SC2031 # lib.bash sets app and tracer
load agent

setup() {
    enter_test_folder
}

teardown() {
    end_started
    [[ -z ${public:-} ]] || rm -r "$public"
}

# start_preloaded GENERATION OPTION...
start_preloaded() {
    start app.log env LD_PRELOAD="$AGENT" "./$1/app" --truth app.truth "${@:2}"
    app=$pid
    await_line app.log '^(ready|started)'
}

listen() {
    start_tracer --backend agent --pid "$app" -o trace.json "$@"
}

trace_awkward() {
    "$BPUTRACED" --backend agent -o trace.json -- "$TARGETS/awkward" "$1" >tracer.log 2>&1
}

# Moves to a folder that anyone may use, and sets `as_user` to a prefix that drops root.
go_public() {
    public=$(mktemp -d)
    cp -r ucp "$BPUTRACED" "$AGENT" "$public"
    chmod -R a+rwX "$public"
    cd "$public" || return
    as_user=()
    [[ $EUID != 0 ]] || as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
}

@test "the agent needs no glibc newer than 2.31, and exports two names" {
    for library in "$AGENT" "$REPOSITORY/build/arm64/libbputraced-agent.so"; do
        versions=$(readelf -VW "$library" | grep -o 'Name: GLIBC_[^ ]*' | cut -d_ -f2)
        [[ $versions == *2.17* ]]
        [[ $(printf '%s\n' "$versions" 2.31 | sort -V | tail -1) == 2.31 ]]
        [[ $(readelf --dyn-syms -W "$library" | awk '$5 == "GLOBAL" && $7 != "UND" { print $8 }' | LC_ALL=C sort |
            xargs) == "__gmon_start__ bputraced_agent_is_loaded" ]]
    done
}

@test "a command is traced without root, and auto says why it took the agent" {
    go_public
    "${as_user[@]}" ./bputraced -o trace.json -- ucp/app --threads 4 --tasks 100 --truth app.truth 2>tracer.log
    grep 'back end agent, since we may not load BPF programs' tracer.log
    is_true --all-exact
}

@test "a user can trace a preloaded program of their own" {
    go_public
    start app.log "${as_user[@]}" env LD_PRELOAD=./libbputraced-agent.so ucp/app --wait --tasks 50 --linger 100ms \
        --truth app.truth
    app=$pid
    await_line app.log ^ready
    start tracer.log "${as_user[@]}" ./bputraced --pid "$app" -o trace.json
    await_line tracer.log '^bputraced: tracing'
    kill -USR1 "$app"
    wait "$pid"
    is_true --all-exact
}

@test "a command that runs as another user gets the agent" {
    need_root
    go_public
    ./bputraced --backend agent --user 65534 -o trace.json -- ucp/app --tasks 20 --truth app.truth
    is_true --all-exact
}

@test "a runtime that binds its own calls at link time is seen whole" {
    for linking in symbolic functions; do
        for generation in dnn1 ucp; do
            cp -r "$TARGETS/$linking/$generation" .
            trace "$generation" --tasks 50 --callback
            is_true --all-exact
        done
    done
}

@test "functions from dlsym are hooked, and dlopen still searches its caller's RUNPATH" {
    trace_awkward heap
    has_whole_tasks 20
    [[ $(count '.cat == "cpu_op" and .name == "Softmax"') == 20 ]]
}

@test "an exception passes through a hook" {
    trace_awkward throw
    holds 'length == 20 and all(.args.status == "RUN_TASK_FAILED")'
}

@test "wild pointers in arguments neither crash the program nor change errno" {
    trace_awkward wild
    has_whole_tasks 20
}

@test "a child that ends at once is seen, as a process of its own" {
    trace_awkward fork
    has_whole_tasks 20
}

@test "a program may reuse the agent's descriptor" {
    trace_awkward descriptors
    has_whole_tasks 20
}

@test "hooks are reused after dlclose" {
    trace_awkward reload
    has_whole_tasks 20
    run -1 grep 'than the agent has hooks' tracer.log
}

@test "a limit on file sizes does not kill the program" {
    "$BPUTRACED" --backend agent -o trace.json -- bash -c 'ulimit -f 1000; exec ucp/app --tasks 20 --truth app.truth'
    is_true --all-exact
    run -0 "$BPUTRACED" --backend agent -o trace.json -- bash -c 'ulimit -f 1; exec ucp/app --tasks 20'
    [[ $output == *ok=20* ]]
}

@test "the user's own LD_PRELOAD is kept, and a second agent stands down" {
    # shellcheck disable=SC2016 # the inner shell expands it
    "$BPUTRACED" --backend agent -o trace.json -- \
        sh -c 'LD_PRELOAD=$0:$LD_PRELOAD exec ucp/app --tasks 20 --truth app.truth' "$AGENT"
    is_true --all-exact
    run -0 env LD_PRELOAD=libm.so.6 ASAN_OPTIONS=verify_asan_link_order=0 "$BPUTRACED" --backend agent -o trace.json \
        -- printenv LD_PRELOAD
    [[ $output == *.so:libm.so.6* ]]
}

@test "a preloaded agent sleeps until a tracer comes, and after it has left or been killed" {
    start_preloaded dnn1 --threads 2
    # Another test's tracer may be slow to decline it.
    eventually is_asleep "$app"
    for signal in INT KILL INT; do
        listen
        [[ $(awake_seats "$app") == 1 ]]
        await_line trace.json '"status":"ok"'
        kill "-$signal" "$tracer"
        wait "$tracer" || [[ $signal == KILL ]]
        eventually is_asleep "$app"
    done
}

@test "a preloaded agent is followed into a late dlopen and into children" {
    start_preloaded ucp --wait-to-load --dlopen 10ms --fork 2 --rounds 2 --tasks 30
    listen
    kill -USR1 "$app"
    wait "$tracer"
    is_true --all-exact
}

@test "a tracer's rows apply in a running program whose agent lacks them" {
    LC_ALL=C sed 's/hbDNNWaitTaskDone/hbDNNWaitTaskDonX/; s/hbDNNReleaseTask/hbDNNReleaseTasX/' "$AGENT" \
        >libbputraced-agent.so
    run -1 cmp "$AGENT" libbputraced-agent.so
    AGENT=$PWD/libbputraced-agent.so start_preloaded dnn1 --tasks 20 --wait --linger 300ms
    listen
    kill -USR1 "$app"
    wait "$app" "$tracer"
    is_true
    has_whole_tasks 20
}

@test "damaged rows are refused, and the built-in ones serve" {
    start_preloaded ucp --tasks 20 --wait --linger 300ms
    listen
    python3 - "$(find "/proc/$app/fd" -lname '/memfd:bputraced-channel*')" <<'END'
import os, sys
fd, rows_size, first_row = os.open(sys.argv[1], os.O_RDWR), 9 << 16, 8 + 64 * 240
os.pwrite(fd, b"\xff" * 4096, os.fstat(fd).st_size - rows_size + first_row)
os.pwrite(fd, b"\x40", 24)  # rows_version
END
    kill -USR1 "$app"
    wait "$app" "$tracer"
    grep 'could not take our list of probes' tracer.log
    is_true --all-exact
}

@test "two tracers each get every task" {
    start_preloaded ucp --wait --threads 4 --tasks 200 --linger 100ms
    start_tracer --backend agent --pid "$app" -o first.json
    first=$tracer
    listen
    kill -USR1 "$app"
    wait "$first" "$tracer"
    is_true --all-exact
    mv first.json trace.json
    is_true --all-exact
}

@test "threads in another pid namespace get the tracer's numbers" {
    need_root
    "$BPUTRACED" --backend agent -o trace.json -- unshare -pf --mount-proc ucp/app --tasks 300 --linger 100ms
    has_whole_tasks 300
    holds 'all(.pid > 1 and .args.thread > 10 and .args.thread < 1073741824)'
}

@test "a stopped tracer never blocks the program, and every event is kept or counted" {
    start_preloaded dnn1 --model z=bpu:0 --wait --tasks 2000 --linger 60
    listen --buffer 16K --save-events events
    kill -STOP "$tracer"
    kill -USR1 "$app"
    await_line app.log ok=2000
    kill -CONT "$tracer"
    kill -INT "$tracer"
    wait "$tracer"
    # A task is 9 events, of which 16K hold those of some 15 tasks.
    jq -e '.[] | select(.name == "capture_end").args | .tasks > 5 and (.tasks * 9 + .lost_events - 18000 | fabs) < 18' \
        trace.json
}

@test "a ring full of noise harms neither side" {
    start_preloaded ucp --threads 4
    listen
    channel=$(find "/proc/$app/fd" -lname '/memfd:bputraced-channel*')
    for _ in {1..20}; do
        dd if=/dev/urandom of="$channel" bs=64 seek=2 count=20000 conv=notrunc status=none
        sleep 0.02
    done
    kill -INT "$tracer"
    wait "$tracer"
    jq -e '.[] | select(.name == "capture_end").args.lost_events > 0' trace.json
    kill "$app"
    wait "$app"
}

@test "ThreadSanitizer finds no race while tracers and libraries come and go" {
    # It does not know the address spaces of new kernels.
    start app.log setarch -R env LD_PRELOAD="$REPOSITORY/build/tsan/libbputraced-agent.so" TSAN_OPTIONS=halt_on_error=1 \
        "$TARGETS/awkward-tsan" bustle
    app=$pid
    await_line app.log ^ready
    for size in 4K 1M 64K; do
        listen --buffer "$size"
        await_line trace.json '"cat":"task"'
        kill -INT "$tracer"
        wait "$tracer"
    done
    kill -USR2 "$app"
    wait "$app"
}
