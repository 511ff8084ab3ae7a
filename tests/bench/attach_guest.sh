# shellcheck shell=dash
# What tests/bench/attach runs in the guest. Times are in milliseconds, to the nearest 10.
set -eu
cd /tmp
mkfifo messages
events=/sys/kernel/tracing/uprobe_events
exit_limit=1000 miss_limit=100 status=0

# Sets `lap` to the time since the last call.
lap() {
    local before="${now:-0}"
    read -r now _ </proc/uptime
    now=$((${now%.*} * 1000 + 1${now#*.}0 - 1000))
    lap=$((now - before))
}

await() {
    until grep -qs "$2" "$1"; do usleep 20000; done
}

await_no_events() {
    while read -r _ <"$events"; do usleep 50000; done
}

# capture OPTION...: sets `tracer` and `start`.
capture() {
    lap
    "$binary" -o trace.json "$@" >messages 2>&1 &
    tracer=$!
    # Polling would fork, and the kernel places no probe during a fork.
    exec 3<messages
    grep -q '^bputraced: \(tracing\|waiting\)' <&3
    lap
    start=$lap
}

stop() {
    lap
    kill "$tracer"
    wait "$tracer"
    lap
    exec 3<&-
}

# start_and_exit NAME COMMAND...: the second capture starts as soon as the first has exited.
start_and_exit() {
    local name="$1" app
    shift
    rm -f app.log
    "$@" --wait >app.log &
    app=$!
    await app.log ready
    capture --pid "$app"
    printf '%-10s %-9s %6d %6d %6d' "${binary##*/}" "$name" "$(wc -l <"$events")" \
        "$(cut -d ' ' -f 1 "$events" | sort -u | wc -l)" "$start"
    stop
    printf ' %6d' "$lap"
    [ "$lap" -le $exit_limit ] || status=1
    await_no_events
    lap
    printf ' %9d' "$lap"
    capture --pid "$app"
    stop
    capture --pid "$app"
    printf ' %11d\n' "$start"
    stop
    kill -KILL "$app"
    await_no_events
}

# The runtime is in no usual folder, so it is probed only once the program has loaded it.
miss_new_program() {
    local tasks=100 period=10 seen
    capture --all
    usleep "$1"
    /t/dnn1/app --model m=bpu:1ms,Softmax:100us --rate $((1000 / period)) --tasks $tasks >app.log
    stop
    seen=$(sed -n 's/.*"tasks":\([0-9]*\),"lost_events".*/\1/p' trace.json)
    printf ' %d' $(((tasks - seen) * period))
    [ $(((tasks - seen) * period)) -le $miss_limit ] || status=1
    await_no_events
}

if [ "$(cat /t/part)" = exit ]; then
    echo "binary     program   probes events  start   exit  unlisted  next start"
    for binary in /t/tracers/*; do
        start_and_exit app /t/dnn1/app
        start_and_exit pipeline /t/dnn1/pipeline-x3 --board x3 --load media
    done
else
    for binary in /t/tracers/*; do
        printf '%s misses of a new program:' "${binary##*/}"
        for pause in 303000 386000 469000; do miss_new_program $pause; done
        echo
    done
fi
[ "$status" = 0 ] || echo "MISSED: the limits are $exit_limit ms to exit, and $miss_limit ms of a new program"
exit "$status"
