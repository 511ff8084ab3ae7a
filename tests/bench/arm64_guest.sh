# shellcheck shell=dash
# The guest's half of arm64.py, which adds the calls of these functions. Each measurement is a line of out/counts:
# its name, its tasks or frames, the nanoseconds of the program, and those of the whole guest.
set -e

busy_ns() { awk '$1 == "cpu0" { print $8 }' /proc/schedstat; }
threads_ns() { cat /proc/"$1"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f", sum }'; }
# A profiler outside the guest can be told where a measurement begins and ends.
boundary() { [ ! -x ./boundary ] || ./boundary; }

# launch PROGRAM COMMAND...: returns when PROGRAM, which COMMAND runs, waits for SIGUSR1 and is being traced.
launch() {
    local name="$1"
    shift
    rm -rf /tmp/output /tmp/trace* /tmp/uftrace.data
    mkfifo /tmp/output
    "$@" >/tmp/output 2>/tmp/log &
    job=$!
    exec 3</tmp/output
    read -r _ <&3 || { cat /tmp/log && exit 1; }
    sleep 2
    program=$(pidof "$name")
}

# await WORD FILE PID
await() {
    until grep -q "^$1" "$2"; do
        kill -0 "$3" || { cat "$2" && exit 1; }
        sleep 1
    done
}

finish() {
    cat <&3 >/dev/null
    wait "$job" || { cat /tmp/log && exit 1; }
}

# Our probes, switched off: what the kernel's traps alone cost.
attach_empty_probes() {
    : >/tmp/attached
    ./empty_probes --all 2>/tmp/attached &
    prober=$!
    await attached /tmp/attached "$prober"
}

# count_tasks NAME RUNTIME TASKS TRACER...
count_tasks() {
    local name="$1" runtime="$2" tasks="$3" before line
    shift 3
    launch app "$@" "$runtime/app" --model z=bpu:0,Softmax:0 --tasks "$tasks" --wait --linger 1
    [ "${name#*/}" != traps ] || attach_empty_probes
    boundary
    before=$(busy_ns)
    kill -USR1 "$program"
    read -r line <&3
    usleep 500000 # for the events that are still on their way
    line=${line#* cpu=}
    echo "$name $tasks ${line%% *}e9 $(($(busy_ns) - before))" >>out/counts
    boundary
    [ "${name#*/}" != traps ] || { kill "$prober" && wait "$prober" 2>/dev/null; } || true
    finish
    [ "$1" != ./bputraced ] || tail -c 2000 /tmp/trace* | grep -q "\"tasks\":$tasks,\"lost_events\":0"
}

# count_frames NAME TRACER...: 300 frames of a camera that takes 30 a second.
count_frames() {
    local name="$1" own before
    shift
    launch pipeline "$@" dnn1/pipeline --load media --frames 345 --wait
    kill -USR1 "$program"
    sleep 1
    boundary
    own=$(threads_ns "$program") before=$(busy_ns)
    sleep 10
    echo "$name 300 $(($(threads_ns "$program") - own)) $(($(busy_ns) - before))" >>out/counts
    boundary
    finish
    [ "$1" != ./bputraced ] || tail -c 2000 /tmp/trace* | grep -q '"lost_events":0'
}

# It takes long to start, so one run serves several programs.
start_bpftrace() {
    : >/tmp/live
    # With its usual buffer, it would lose half of the events.
    BPFTRACE_PERF_RB_PAGES=2048 bpftrace -B full --unsafe "$1" >/tmp/lines &
    bpftrace=$!
    await live /tmp/live "$bpftrace"
}

# stop_bpftrace EVENTS: a peer that missed calls would look cheap, and one that saw more would look dear.
stop_bpftrace() {
    kill "$bpftrace"
    wait "$bpftrace"
    expect_about "$1" "$(wc -l </tmp/lines)" "lines of bpftrace"
}

# check_uftrace CALLS
check_uftrace() {
    uftrace report -d /tmp/uftrace.data -f call | tee /tmp/calls
    expect_about "$1" "$(awk '{ sum += $1 } END { print sum }' /tmp/calls)" "calls of uftrace"
}

expect_about() {
    [ "$2" -ge "$1" ] && [ "$2" -le $(($1 + $1 / 50)) ] && return
    echo "expected $1 $3, but there are $2"
    exit 1
}
