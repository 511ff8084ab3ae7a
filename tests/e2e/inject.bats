#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2030,SC2031 # lib.bash sets app and tracer
load agent

setup() {
    need_root
    enter_test_folder
}

teardown() {
    end_started
}

# is_refused WORDS: with that in the message, and with the target's mappings and descriptors as they were.
is_refused() {
    local before
    before=$(cat "/proc/$app/maps" && ls "/proc/$app/fd")
    run -1 "$BPUTRACED" --backend agent --inject --pid "$app" -o trace.json
    [[ $output == *"cannot inject into process $app: "*"$1"* ]]
    [[ $(cat "/proc/$app/maps" && ls "/proc/$app/fd") == "$before" ]]
}

is_in_state() {
    grep -q "^State:.$1" "/proc/$app/status"
}

# goes_on_after_injection HABIT WAKE...: the program checks that it was not disturbed.
goes_on_after_injection() {
    start_awkward "$1"
    attach
    "${@:2}"
    wait "$app"
    wait "$tracer"
    has_whole_tasks 20
}

give_input() {
    echo >input
}

send() {
    kill "-$1" "$app"
}

@test "without --inject, the error gives the command" {
    start_app ucp --wait
    run -1 "$BPUTRACED" --backend agent --pid "$app" -o trace.json
    [[ $output == *"sudo bputraced --pid $app --inject"* ]]
    run -1 grep bputraced "/proc/$app/maps"
}

@test "a read that was interrupted goes on" {
    goes_on_after_injection read give_input
}

@test "a poll that was interrupted goes on" {
    goes_on_after_injection poll give_input
}

@test "epoll_wait does not fail with EINTR" {
    goes_on_after_injection epoll give_input
}

@test "the signal mask and the signal stack stay as they were" {
    goes_on_after_injection sigwait send USR1
}

@test "a thread that never waits keeps its registers" {
    goes_on_after_injection spin send USR2
}

@test "a process whose main thread has exited can be injected" {
    start_app ucp --main-exits --threads 2
    eventually is_in_state Z
    attach
    await_line trace.json '"status":"ok"'
}

@test "a runtime that is loaded after the injection is seen from its first task" {
    start_app dnn1 --wait-to-load --dlopen 10ms --tasks 30 --linger 100ms
    attach
    send USR1
    wait "$tracer"
    is_true
}

@test "samples name the program's functions, and not the injected agent's hook" {
    start app.log ./dnn1/pipeline --load loop --frames 45 --wait
    app=$pid
    await_line app.log '^ready'
    BACKEND=agent attach
    kill -USR1 "$app"
    wait "$tracer"
    jq -e '[.[] | select(.cat == "sample") | tostring] | any(test("run_loop")) and all(test("bputraced_") | not)' trace.json
}

@test "another user's process in a container can be injected" {
    chmod -R a+rX ucp
    start app.log env -C ucp LD_LIBRARY_PATH=. unshare -pfn --mount-proc --kill-child \
        setpriv --reuid=65534 --pdeathsig=KILL ./app --threads 2
    await_line app.log ^ready
    app=$(pgrep -P "$pid")
    attach
    await_line trace.json '"status":"ok"'
    tid=$(grep -m1 -o '"thread":[0-9]*,"status":"ok"' trace.json | tr -dc 0-9)
    grep infer "/proc/$app/task/$tid/comm"
}

@test "when dlopen fails, its reason is given and the process goes on" {
    mkfifo input
    # shellcheck disable=SC2016 # the inner shell expands it
    start app.log unshare -m sh -c 'mount -t tmpfs none /proc && LD_LIBRARY_PATH=$0 exec "$0/awkward" read <>input' "$TARGETS"
    app=$pid
    await_line app.log ^ready
    run -1 "$BPUTRACED" --backend agent --inject --pid "$app" -o trace.json
    [[ $output == *"cannot open shared object file"*"needs /proc"* ]]
    give_input
    wait "$app"
}

@test "a stopped process is refused, and stays stopped" {
    start_awkward read
    send STOP
    eventually is_in_state T
    is_refused "it is stopped"
    is_in_state T
}

@test "a process with a seccomp filter is refused" {
    start_awkward seccomp
    is_refused seccomp
    give_input
    wait "$app"
}

@test "a thread that waits for a lock is not made to load the agent" {
    start_awkward lock
    eventually is_in_state S
    is_refused "none of its threads"
    send USR1
    wait "$app"
}

@test "200 rounds of inject, trace and leave harm no target, though half of the tracers are killed" {
    "$REPOSITORY/tests/agent/rounds.py" "$BPUTRACED" "$PWD" 200
}
