#!/usr/bin/env bats
# How `-- CMD` is stopped, and that a failure of our output does not stop it.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # lib has pid, tracer and started; the scripts are for other shells
load lib

setup() {
    need_root
    enter_test_folder
    # node NAME [stubborn]: notes each signal, and ends soon after the first.
    cat >node <<'END'
#!/usr/bin/env -S python3 -S
import os, signal, sys
awaited = {signal.SIGINT, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
signal.signal(signal.SIGINT, signal.SIG_DFL)
with open(sys.argv[1] + ".got", "w", buffering=1) as got:
    open(sys.argv[1] + ".pid", "w").write(str(os.getpid()))
    patience = 60
    while caught := signal.sigtimedwait(awaited, patience):
        print(signal.Signals(caught.si_signo).name, file=got)
        patience = 30 if sys.argv[2:] else 0.5
END
    printf '#!/bin/sh\nsetsid -f ./node orphan\nsetsid -w ./node session &\n./node plain\n' >launch
    chmod +x node launch
}

await_nodes() {
    for name; do eventually test -s "$name.pid"; done
}

each_got_one_sigint_and_ended() {
    for name; do
        [[ $(<"$name.got") == SIGINT && ! -e /proc/$(<"$name.pid") ]] || return
        rm "$name".{got,pid}
    done
}

@test "a signal to any command stops a launcher's children, orphans and other sessions too" {
    for command in "-o trace.json" "flame -o p.svg" stat "top --functions"; do
        # shellcheck disable=SC2086 # several words
        start tracer.log "$BPUTRACED" $command -- ./launch
        await_nodes orphan session plain
        kill -TERM "$pid"; wait "$pid"
        each_got_one_sigint_and_ended orphan session plain
    done
}

@test "-d sends SIGINT, also from a tracer that was started with it ignored" {
    for command in "-o trace.json" stat; do
        # shellcheck disable=SC2086 # several words
        run -0 env --ignore-signal=INT "$BPUTRACED" $command -d 500ms -- sh -c 'sleep 60; touch went-on'
        [[ $output != *SIGTERM* && $output != *"still running"* && ! -e went-on ]]
    done
}

@test "what ignores SIGINT gets SIGTERM, and a survivor is named" {
    start_tracer -o trace.json -- sh -c 'sleep 60 & echo $! >deaf.pid; ./node stubborn yes'
    await_nodes deaf stubborn
    started+=("$(<stubborn.pid)")
    kill -INT "$tracer"; wait "$tracer"
    grep -q "sleep (pid $(<deaf.pid)) ignores SIGINT" tracer.log
    grep -q "(pid $(<stubborn.pid)) did not stop" tracer.log
    [[ ! -e /proc/$(<deaf.pid) && $(<stubborn.got) == SIGINT ]]
}

@test "children that the tracer inherited, and their orphans, get no signal" {
    start tracer.log sh -c './node older &
        (until [ -s plain.pid ]; do sleep 0.05; done; setsid -f ./node stranger) &
        exec "$0" -o trace.json -- ./launch' "$BPUTRACED"
    await_nodes older stranger orphan session plain
    started+=("$(<older.pid)" "$(<stranger.pid)")
    kill -TERM "$pid"; wait "$pid"
    each_got_one_sigint_and_ended orphan session plain
    [[ ! -s older.got && ! -s stranger.got ]]
}

@test "the command reads the terminal, and Ctrl-C reaches each process once" {
    timeout 60 python3 - "$BPUTRACED" -o trace.json -- sh -c 'read line; echo "$line" >typed; ./launch' <<'END'
import glob, os, pty, sys, time
pid, terminal = pty.fork()
if pid == 0:
    os.execv(sys.argv[1], sys.argv[1:])
os.write(terminal, b"hello\n")
while len(glob.glob("*.pid")) < 3:
    time.sleep(0.02)
os.write(terminal, b"\x03")
sys.exit(os.waitpid(pid, 0)[1] != 0)
END
    [[ $(<typed) == hello ]]
    each_got_one_sigint_and_ended orphan session plain
}

@test "when an output fails, the command runs to its end" {
    # It goes on only after the message, so the failure came while it ran.
    printf '%s\n' 'until grep -q "tracing has stopped" tracer.log; do' \
        './ucp/app --model z=bpu:1ms --tasks 500 >/dev/null; done; touch ended' >program
    while read -r line; do
        rm -f ended
        run -1 timeout 60 bash -o pipefail -c "$line 2>tracer.log -- sh program | true" "$BPUTRACED"
        grep -q 'cannot write' tracer.log
        [[ -e ended ]]
    done <<'END'
$0 -o /dev/full
$0 -o -
$0 -o trace.json --save-events /dev/full
ulimit -f 20; $0 -o trace.json
$0 flame --archive /dev/full
$0 top --functions
END
}

@test "after an output has failed, -d and signals still stop the command" {
    run -1 timeout 30 "$BPUTRACED" -o /dev/full -d 1 -- sleep 60
    start_tracer -o /dev/full -- ./launch
    await_line tracer.log 'tracing has stopped'
    await_nodes orphan session plain
    kill -TERM "$tracer"
    wait "$tracer" || (($? == 1))
    each_got_one_sigint_and_ended orphan session plain
}
