#!/usr/bin/env bats
# The agent's back end at its edges: short programs, tracers that do not answer, and scarce resources.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # lib.bash sets pid; inner shells expand their own variables
load agent

# Each test has its own processes and abstract sockets, so --all and the public addresses meet no others.
setup() {
    need_root
    enter_test_folder
    start holder.log unshare --net --pid --mount-proc --kill-child sh -c 'echo ready; while sleep 600; do :; done'
    await_line holder.log ^ready
    inside=(nsenter --target "$(pgrep -P "$pid")" --net --pid --mount --wd="$PWD")
}

# start_inside OPTION...: a tracer; sets `tracer`, and `waiter` to the process that ends with it.
start_inside() {
    start tracer.log "${inside[@]}" "$BPUTRACED" --backend agent "$@"
    waiter=$pid
    await_line tracer.log '^bputraced: (tracing|waiting)'
    tracer=$(pgrep -P "$waiter")
}

end_tracer() {
    # nsenter stops when its child does.
    kill -CONT "$tracer" "$waiter"
    kill -INT "$tracer"
    wait "$waiter"
}

# run_short COUNT GENERATION OPTION...: one after another.
run_short() {
    "${inside[@]}" sh -c 'n=$1; shift; for _ in $(seq "$n"); do "$@" || exit; done' - "$1" \
        env LD_PRELOAD="$AGENT" "$2/app" --model s=bpu:100us --tasks 5 "${@:3}" >app.log
}

has_named_tasks() {
    has_whole_tasks "$1"
    holds "length == $1 and all(.name == \"s\")"
}

missed_in_report() {
    "$BPUTRACED" report --json trace.json | jq .missed_processes
}

@test "short preloaded programs are seen from their first task, by name and with --all" {
    for choice in --name=app --all; do
        start_inside "$choice" -o trace.json
        run_short 10 ucp
        run_short 10 dnn1
        run_short 2 ucp --dlopen 1ms
        end_tracer
        has_named_tasks 110
    done
}

@test "forked children of a short program are seen from their first task" {
    start_inside --name app -o trace.json
    run_short 5 ucp --fork 2
    end_tracer
    has_named_tasks "$(grep -o ' ok=[0-9]*' app.log | awk -F= '{ sum += $2 } END { print sum }')"
    holds 'map(.pid) | unique | length >= 10'
}

@test "a stopped tracer holds up no program, and gets their tasks when it goes on" {
    start_inside --name app -o trace.json
    kill -STOP "$tracer"
    run_short 3 ucp
    run_short 3 dnn1
    end_tracer
    has_named_tasks 30
}

@test "a program of another name goes back to sleep, even if the tracer declines it late" {
    start_inside --name other -o trace.json
    kill -STOP "$tracer"
    start app.log "${inside[@]}" env LD_PRELOAD="$AGENT" ucp/app --rate 100
    await_line app.log ^ready
    app=$(pgrep -P "$pid")
    [[ $(awake_seats "$app") == 1 ]]
    kill -CONT "$tracer"
    eventually is_asleep "$app"
    end_tracer
    [[ $(count '.cat == "task"') == 0 ]]
}

@test "the agent sends nothing to another user's socket at a public address" {
    start stranger.log "${inside[@]}" setpriv --reuid=65534 --regid=65534 --clear-groups /usr/bin/python3 -Iuc '
import socket
listener = socket.socket(socket.AF_UNIX)
listener.bind("\0bputraced-agent-%016x" % 1)
listener.listen()
print("ready")
while True:
    print("got", len(listener.accept()[0].recv(64)))'
    await_line stranger.log ^ready
    start_inside --name app -o trace.json
    run_short 1 ucp
    end_tracer
    has_named_tasks 5
    await_line stranger.log ^got
    [[ $(grep ^got stranger.log) == "got 0" ]]
}

@test "processes past the 256th are counted in the terminal, the trace and the report" {
    "${inside[@]}" "$BPUTRACED" --backend agent --thread-states off -o trace.json -- sh -c '
        for i in $(seq 260); do LD_PRELOAD=$LD_PRELOAD:dnn1/libdnn.so sleep 600 & pids="$pids $!"; done
        until grep -q "4 missed so far" tracer.log; do
            sleep 0.1; [ $((tries += 1)) -lt 600 ] || break
        done
        kill -KILL $pids' >tracer.log 2>&1
    grep '(4 missed so far).*at most 256 processes' tracer.log
    grep '4 processes missed' tracer.log
    [[ $(missed_in_report) == 4 ]]
}

@test "thread states leave the descriptors that tracing needs" {
    for backend in agent ringbuf; do
        prlimit --nofile=256 "$BPUTRACED" --backend "$backend" --thread-states always -o trace.json -- sh -c '
            for i in 1 2 3; do ucp/app --model s=bpu:100us --threads 40 --tasks 40 --wait --linger 60 >"app$i.log" &
                pids="$pids $!"
                until grep -qs ^ready "app$i.log"; do sleep 0.02; done
                kill -USR1 $!
                until grep -q ^tasks=40 "app$i.log"; do sleep 0.02; done
            done
            dnn1/app --model s=bpu:100us --tasks 30
            kill -KILL $pids; rm app?.log' >tracer.log 2>&1
        holds 'length == 150'
        [[ $(missed_in_report) == 0 ]]
    done
}

@test "thread states that would need too many descriptors are left out, with a message" {
    start_app ucp --threads 150 --rate 2
    start tracer.log prlimit --nofile=256 "$BPUTRACED" --backend agent --inject --pid "$app" -o trace.json
    await_line tracer.log 'thread states are left out'
    await_line trace.json '"status":"ok"'
}

@test "with no descriptor left, each back end keeps its processes and counts those that it misses" {
    cp ucp/app "ucp/short$$"
    cp dnn1/app "dnn1/short$$"
    for backend in agent ringbuf perfbuf; do
        start_tracer --backend "$backend" --name "short$$" -o trace.json
        start app.log env LD_PRELOAD="$AGENT" "ucp/short$$" --model s=bpu:100us --wait --tasks 20
        app=$pid
        await_line app.log ^ready
        await_line tracer.log 'tracing process'
        for ((free = 0; ; free++)); do [[ -L /proc/$tracer/fd/$free ]] || break; done
        prlimit --pid "$tracer" --nofile="$free":
        start other.log env LD_PRELOAD="$AGENT" "dnn1/short$$" --rate 10
        await_line tracer.log '1 missed so far.*run out of file descriptors'
        sleep 1.2 # past a look at which processes live
        kill -USR1 "$app"
        wait "$app"
        kill -INT "$tracer"
        wait "$tracer"
        kill "$pid"
        holds 'map(select(.name == "s" and .args.status == "ok")) | length == 20'
        (($(missed_in_report) >= 1))
    done
}

# ring_kb PID: the memory that its channel takes, whoever is charged for it.
ring_kb() {
    echo $(($(stat -Lc %b "$(find "/proc/$1/fd" -lname '/memfd:bputraced-channel*')") / 2))
}

@test "24 slow programs take little memory, also after their rings have wrapped" {
    start_inside --name app --buffer 512K -o trace.json
    apps=()
    for i in {1..24}; do
        # A task is 9 records of about 100 bytes.
        start "app$i.log" "${inside[@]}" env LD_PRELOAD="$AGENT" dnn1/app --model s=bpu:0 --rate 200 --tasks 700 --linger 60
        apps+=("$pid")
    done
    total=0
    for i in {1..24}; do
        await_line "app$i.log" ok=700
    done
    for app in "${apps[@]}"; do
        total=$((total + $(ring_kb "$(pgrep -P "$app")")))
    done
    shared=$(awk '/^RssShmem/ { print $2 }' "/proc/$tracer/status")
    echo "rings: $total KB; of the tracer's resident memory: $shared KB"
    ((total < 24 * 256 && shared < 24 * 256))
    end_tracer
    holds 'length == 24 * 700'
}

@test "a fast program loses nothing, and its ring is not the tracer's memory" {
    start_inside --name app -o trace.json
    start app.log "${inside[@]}" env LD_PRELOAD="$AGENT" dnn1/app --model s=bpu:0 --rate 10000 --tasks 15000 --linger 60
    await_line app.log ok=15000
    eventually has_little_shared_memory
    end_tracer
    grep '15,000 tasks, 0 events lost' tracer.log
}

has_little_shared_memory() {
    (($(awk '/^RssShmem/ { print $2 }' "/proc/$tracer/status") < 1024))
}
