#!/bin/sh
# The guest's half of tests/e2e/guest_agent.bats. Each run leaves a folder in /t/out.
set -eu
LOAD="--threads 4 --tasks 60 --truth app.truth --model m=bpu:5ms,Softmax:1ms"

begin() {
    mkdir -p "/t/out/$1"
    chmod 777 "/t/out/$1"
    cd "/t/out/$1"
}

await() {
    until grep -qs "$2" "$1"; do sleep 0.05; done
}

# keep_status NAME COMMAND...
keep_status() {
    name=$1 status=0
    shift
    "$@" || status=$?
    echo "$status" >"$name.status"
}

start_app() {
    rm -f input app.log
    mkfifo input
    "$@" >app.log 2>&1 <>input &
    app=$!
    echo "$app" >app.pid
    await app.log ^ready
}

# attach SIGNAL OPTION...: then wakes the app with the signal, or with input if that is 0, and waits for both.
attach() {
    signal=$1
    shift
    /t/bputraced --pid "$app" -o trace.json "$@" >tracer.log 2>&1 &
    tracer=$!
    await tracer.log '^bputraced: [^-]'
    [ "$signal" != 0 ] || echo >input
    [ "$signal" = 0 ] || kill "-$signal" "$app"
    keep_status app wait "$app"
    wait "$tracer" || true
}

# shellcheck disable=SC2086 # $LOAD is a list
for generation in dnn1 ucp; do
    begin "command-$generation"
    keep_status app /t/bputraced -o trace.json -- "/t/$generation/app" $LOAD >tracer.log 2>&1

    begin "inject-$generation"
    start_app "/t/$generation/app" $LOAD --wait --linger 300ms
    keep_status refusal /t/bputraced --pid "$app" 2>refusal.log
    attach USR1 --inject
done

begin user
keep_status app su nobody -s /bin/sh -c \
    "/t/bputraced -o trace.json -- /t/ucp/app $LOAD --fork 2 --dlopen 0.1" >tracer.log 2>&1

begin preloaded
# shellcheck disable=SC2086
start_app env LD_PRELOAD=/t/libbputraced-agent.so /t/ucp/app $LOAD --wait --linger 300ms
attach USR1

# The stacks of its threads come to lie between the runtime and the agent.
begin inject-symbolic
# shellcheck disable=SC2086
start_app sh -c 'ulimit -s 65536; exec "$@"' sh /t/agent-targets/symbolic/ucp/app $LOAD --wait --linger 300ms
attach USR1 --inject

for pair in read:0 poll:0 epoll:0 sigwait:USR1 spin:USR2; do
    begin "${pair%:*}"
    start_app /t/agent-targets/awkward "${pair%:*}"
    attach "${pair#*:}" --inject
done

for habit in wild throw; do
    begin $habit
    keep_status app /t/bputraced -o trace.json -- /t/agent-targets/awkward $habit >tracer.log 2>&1
done

begin probe
keep_status app /t/bputraced -o trace.json --probe 'libsignatures:sig_*' -- /t/agent-targets/caller >tracer.log 2>&1

begin probe-inject
start_app /t/agent-targets/caller wait
attach 0 --inject --probe 'libsignatures:sig_*'

# With one thread, no call can pass while the agent applies the probe.
begin probe-preloaded
# shellcheck disable=SC2086
start_app env LD_PRELOAD=/t/libbputraced-agent.so /t/ucp/app $LOAD --threads 1 --wait --linger 300ms
attach USR1 --probe libhbucp:hbUCPReleaseTask

is_held() {
    while read -r key value; do
        [ "$key" != TracerPid: ] || return "$((value == 0))"
    done <"/proc/$app/status"
}

begin killed
for pause in 0 0.002 0.005 0.01 0.02 0.04; do
    start_app /t/agent-targets/awkward spin
    /t/bputraced --pid "$app" --inject -o trace.json >tracer.log 2>&1 &
    tracer=$!
    until is_held || [ -s tracer.log ]; do :; done
    sleep $pause
    ! is_held || echo held >>rounds.log
    kill -KILL $tracer
    wait $tracer || true
    kill -USR2 "$app"
    keep_status app wait "$app"
    [ "$status" = 0 ] || break
done
