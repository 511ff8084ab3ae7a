#!/usr/bin/env bats
# When the tracer, its disk or its reader fails, and when a target's files are not what they seem.
# shellcheck disable=SC2154 # lib sets app, pid and tracer
load lib

# A probe that can fire is a changed byte in the process's code.
code_is_untouched() {
    python3 - "$app" <<'END'
import sys
with open(f"/proc/{sys.argv[1]}/maps") as maps, open(f"/proc/{sys.argv[1]}/mem", "rb") as memory:
    for span, rights, offset, _, _, *path in map(str.split, maps):
        if "x" in rights and path and "/dnn1/" in path[0]:
            start, end = (int(number, 16) for number in span.split("-"))
            with open(path[0], "rb") as file:
                file.seek(int(offset, 16))
                memory.seek(start)
                on_disk = file.read(end - start)
                if memory.read(len(on_disk)) != on_disk:
                    sys.exit(1)
END
}

ends_with_whole_line() {
    [[ $(tail -c 1 "$1" | od -An -tx1) == " 0a" ]] && tail -n 1 "$1" | sed 's/,$//' | jq -e .ph
}

@test "SIGKILL at 100 random moments leaves the target running, no probe, and a file that loads" {
    start_app dnn1 --threads 2
    RANDOM=1
    for round in {1..20}; do
        for one in {1..5}; do
            start "$one.log" "$BPUTRACED" --pid "$app" -o "$round-$one.json"
        done
        # The first are killed as they attach, and the rest as they trace.
        for one in {1..5}; do
            ((one < 3)) || await_line "$one.log" '^bputraced: tracing'
            sleep "0.$(printf %03d $((RANDOM % (round % 5 ? 60 : 400))))"
            kill -KILL "${started[one - 6]}"
        done
        wait "${started[@]: -5}" 2>/dev/null || true
    done
    eventually code_is_untouched
    kill "$app"
    wait "$app"
    grep -qE '^tasks=([0-9]+) ok=\1 ' app.log

    mapfile -t traces < <(find . -maxdepth 1 -name '*.json' -size +0 | sort -V)
    ((${#traces[@]} >= 30))
    for trace in "${traces[@]}"; do
        "$BPUTRACED" report "$trace" >/dev/null 2>&1
    done
    with_tasks=$(grep -l '"cat":"task"' "${traces[@]}")
    for trace in $(head -n 2 <<<"$with_tasks"); do
        view perfetto "$trace" --unclosed
    done
}

@test "the check for probes sees one" {
    start_app dnn1
    attach
    run ! code_is_untouched
    kill "$tracer"
    wait "$tracer"
    code_is_untouched
}

@test "perfbuf leaves the code untouched as it exits, and the next capture can start at once" {
    start_app dnn1
    for _ in 1 2; do
        BACKEND=perfbuf attach
        run ! code_is_untouched
        kill "$tracer"
        wait "$tracer"
        code_is_untouched
    done
}

@test "the helper that removes events keeps no pipe, file or folder of the user's" {
    cat >script <<'END'
for helper in $(pgrep -x bputraced-close); do
    if grep -qaF "$PWD/trace.json" "/proc/$helper/cmdline"; then readlink "/proc/$helper/cwd" "/proc/$helper/fd/"*; fi
done >held
END
    "$BPUTRACED" --backend perfbuf -o "$PWD/trace.json" -- sh script <ucp/app 2>&1 9>other | cat
    [[ -s held ]] || skip "no helper starts in a container, or while other helpers are far behind"
    grep -q 'uprobe_events$' held
    run ! grep -F -e pipe: -e "$PWD" held
}

# fail_bpf ERRNO
fail_bpf() {
    ASAN_OPTIONS=detect_leaks=0 strace -qq -o /dev/null -e "inject=bpf:error=$1" \
        "$BPUTRACED" --backend perfbuf -o trace.json -- true
}

@test "a program that the verifier refuses is not taken for a lack of rights" {
    run ! fail_bpf EACCES
    [[ $output == *'the kernel refused the perfbuf back end'*doctor* ]]
    run ! fail_bpf EPERM
    [[ $output == *'lack CAP_SYS_ADMIN'* ]]
}

@test "perfbuf clears a killed tracer's events, and nobody else's" {
    mkdir tracing
    cat >script <<END
mount -t tracefs none tracing
echo "p:bputraced_\$\$_not_ours/kept $PWD/ucp/libbpu.so.2:0x1000" >>tracing/uprobe_events
trap 'echo "-:bputraced_\$\$_not_ours/kept" >>tracing/uprobe_events' EXIT
"$BPUTRACED" --backend perfbuf -o trace.json -- \
    sh -c 'echo \$PPID >killed; cat tracing/uprobe_events >listed; kill -KILL \$PPID' ./ucp/app || true
killed=\$(cat killed)
grep -q "bputraced_\$killed/" listed
# A read of the list can skip lines while events are being removed, so wait for their folder first.
timeout 60 sh -c "while [ -d tracing/events/bputraced_\$killed ]; do sleep 0.1; done"
timeout 60 sh -c "while grep -q bputraced_\$killed/ tracing/uprobe_events; do sleep 0.1; done"
# As if its helper had been killed too.
echo "p:bputraced_\$killed/probe_\${killed}_0_1 $PWD/ucp/libbpu.so.2:0x1000" >>tracing/uprobe_events
"$BPUTRACED" --backend perfbuf -o trace.json -- true
if grep "bputraced_\$killed/" tracing/uprobe_events; then exit 1; fi
grep -q "bputraced_\$\$_not_ours/" tracing/uprobe_events
END
    unshare --mount sh -ex script
}

@test "500 probes fit a low limit on descriptors, and the file is whole before they are removed" {
    for number in {1..250}; do echo "int work$number(int x) { return x + $number; }"; done >many.c
    echo 'int main(void) { return work1(work250(-251)); }' >>many.c
    gcc many.c -o many
    ulimit -Sn 32
    start_tracer --backend perfbuf --probe 'many:work*' -o trace.json -- ./many
    await_line tracer.log '^Trace: '
    [[ $(count '.cat == "probe"') == 2 ]]
    wait "$tracer"
}

@test "a full disk ends in a clear message, with what was written intact" {
    start_app ucp --model z=bpu:100us
    mkdir small
    run -1 unshare --mount sh -c "mount -t tmpfs -o size=400k none small &&
        { '$BPUTRACED' --pid $app -o small/trace.json; status=\$?; cp small/trace.json .; exit \$status; }"
    [[ $output == *"No space left on device"*intact* ]]
    ends_with_whole_line trace.json
    "$BPUTRACED" report --json trace.json | jq -e '.models[0].tasks > 0'
    kill -0 "$app"
}

@test "a closed pipe ends in a clear message" {
    start_app ucp
    run -1 bash -o pipefail -c "'$BPUTRACED' --pid $app -o - | head -n 3 >/dev/null"
    [[ $output == *"has gone"* ]]
    kill -0 "$app"
}

@test "a reader that has stopped is told of, and does not keep Ctrl-C from working" {
    start_app ucp --model z=bpu:100us
    mkfifo pipe
    exec 8<>pipe
    start_tracer --pid "$app" -o pipe
    await_line tracer.log 'not keeping up'
    kill -INT "$tracer"
    wait "$tracer" || status=$?
    [[ $status == 1 ]]
    grep -q 'stopped reading' tracer.log
    dd if=pipe of=trace.json bs=1M count=1 iflag=nonblock
    ends_with_whole_line trace.json
}

@test "a library that is overwritten in place loses its probes, so its next user comes to no harm" {
    start_tracer -o trace.json -- sh -c './ucp/app --tasks 5 --linger 1; cat ucp-later/libhbucp.so >ucp/libhbucp.so
        cat ucp-later/libdnn.so >ucp/libdnn.so; sleep 0.3; ./ucp/app --delay 1 --tasks 7'
    wait "$tracer"
    holds 'length == 12 and all(.args.pairing == "exact")'
}

@test "cut, scrambled and huge files with the runtime's names harm nothing" {
    mkdir bad
    head -c 5000 dnn1/libdnn.so >bad/libdnn.so
    { head -c 4096 dnn1/libdnn.so && head -c 200000 /dev/urandom; } >bad/libdnn.so.1
    cp dnn1/libcnn_intf.so.1 bad
    truncate -s 100G bad/libcnn_intf.so.1
    mkfifo bad/libhbrt.so
    cat >bad/map.py <<'END'
import mmap, sys, time
kept = [mmap.mmap(file.fileno(), 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_EXEC)
        for file in map(open, sys.argv[1:])]
time.sleep(0.3)
END
    run -0 "$BPUTRACED" -o trace.json -- python3 bad/map.py bad/libdnn.so* bad/libcnn_intf.so.1
    holds 'length == 0'
}
