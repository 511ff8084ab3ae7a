# shellcheck shell=dash
# What guest_uprobes.bats runs in each guest.
set -eu
cd /t/out
probes=/sys/kernel/tracing/uprobe_events

# await FILE TEXT PID: until that process has written it. tests/vm/run bounds the time.
await() {
    until grep -qs "$2" "$1"; do
        kill -0 "$3" || { cat "$1" && exit 1; }
        usleep 50000
    done
}

# An event's name is removed some time after its breakpoints.
await_no_events() {
    while grep -q bputraced "$probes"; do usleep 500000; done
    while pidof bputraced-close >/dev/null; do usleep 500000; done
}

# attach NAME RUNTIME [OPTION]...: sets `app` and `tracer`. The app has loaded its models, and waits.
attach() {
    local name="$1-$2" runtime="$2"
    shift 2
    "/t/$runtime/app" --model left=bpu:2ms --model a_longer_model_name=bpu:3ms --threads 4 --tasks 60 \
        --wait --truth "$name.truth" >"$name.app" &
    app=$!
    await "$name.app" ready "$app"
    /t/bputraced --pid "$app" -o "$name.json" "$@" >"$name.log" 2>&1 &
    tracer=$!
    await "$name.log" '^bputraced: tracing' "$tracer"
}

# trace_both NAME [OPTION]...
trace_both() {
    local name="$1" runtime
    shift
    for runtime in dnn1 ucp; do
        attach "$name" "$runtime" "$@"
        kill -USR1 "$app"
        wait "$app"
        wait "$tracer"
    done
}

/t/bputraced doctor >doctor.txt
trace_both auto
/t/bputraced -o command.json -- /t/dnn1/app --model m=bpu:1ms,Softmax:200us,bpu:1ms --tasks 60 \
    --truth command.truth >command.log 2>&1

mount -t tmpfs none /sys/kernel/btf
/t/bputraced doctor >doctor-hidden.txt
trace_both hidden --backend ringbuf

await_no_events
echo 'p:others/theirs /t/ucp/libsimboard.so:0' >>"$probes"
attach killed ucp --backend perfbuf
cat "$probes" >probes-before-kill
# A tracer in a container does not see the first one's pid, and must still leave its events alone.
unshare -p -f --mount-proc /t/bputraced --backend perfbuf -o other.json -- true >other.log 2>&1
grep "bputraced_$tracer/" "$probes" >probes-after-other
kill -KILL "$tracer" "$app"
wait "$tracer" "$app" || true
await_no_events
umount /sys/kernel/tracing /sys/kernel/debug
trace_both perfbuf --backend perfbuf
mount -t tracefs tracefs /sys/kernel/tracing
await_no_events
cat "$probes" >probes-at-end
dmesg >kernel.log
