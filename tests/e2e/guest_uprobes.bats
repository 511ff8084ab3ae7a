#!/usr/bin/env bats
# The arm64 binary against the simulator's truth, on the kernels of the boards that have uprobes.
# Each kernel boots once and runs guest_uprobes.sh; the tests then look at what that left.
bats_require_minimum_version 1.5.0

KERNELS=(5.10 6.1-rt)

boot() {
    local repository=$BATS_TEST_DIRNAME/../.. tree=$BATS_FILE_TMPDIR/$1
    mkdir "$tree"
    cp -r "$repository"/build/arm64/{bputraced,sim/dnn1,sim/ucp} "$tree"
    LIMIT_S=900 "$repository/tests/vm/run" "$1" "$tree" "$BATS_TEST_DIRNAME/guest_uprobes.sh"
}

setup_file() {
    local status=0
    boot 5.10 3>&- &
    # This kernel idles for most of a second to close each probe, which a counted clock skips.
    ICOUNT=1 boot 6.1-rt || status=$?
    wait $! && return "$status"
}

on() {
    cd "$BATS_FILE_TMPDIR/$1/out" || return
}

# is_true NAME BACKEND [OPTION OF truth.py]...
is_true() {
    cat "$1.log"
    "$BATS_TEST_DIRNAME/truth.py" "$1.json" "$1.truth" "${@:3}"
    jq -e --arg backend "$2" 'any(.name == "capture_start" and .args.backend == $backend) and
        any(.name == "capture_end" and .args.tasks >= 60 and .args.lost_events == 0)' "$1.json"
}

# both_are_true NAME BACKEND
both_are_true() {
    is_true "$1-ucp" "$2" --all-exact
    is_true "$1-dnn1" "$2"
}

@test "5.10: auto takes the ring buffer, and a late attach is true" {
    on 5.10
    both_are_true auto ringbuf
}

@test "6.1 RT: auto takes the ring buffer, and a late attach is true" {
    on 6.1-rt
    both_are_true auto ringbuf
}

@test "5.10: the ring buffer needs no BTF" {
    on 5.10
    both_are_true hidden ringbuf
}

@test "6.1 RT: the ring buffer needs no BTF" {
    on 6.1-rt
    both_are_true hidden ringbuf
}

@test "5.10: the perf buffer gives the same, with no BTF and tracefs not mounted" {
    on 5.10
    both_are_true perfbuf perfbuf
}

@test "6.1 RT: the perf buffer gives the same, with no BTF and tracefs not mounted" {
    on 6.1-rt
    both_are_true perfbuf perfbuf
}

@test "arm64: a command's CPU operators are traced from its first task" {
    for kernel in "${KERNELS[@]}"; do
        on "$kernel"
        is_true command ringbuf --all-exact
        jq -e 'map(select(.cat == "cpu_op" and .name == "Softmax")) | length == 60' command.json
    done
}

@test "arm64: a killed tracer's probes are cleared, and neither a live tracer's nor anybody else's" {
    for kernel in "${KERNELS[@]}"; do
        on "$kernel"
        grep '^.:bputraced' probes-before-kill | cmp - probes-after-other
        [[ $(<probes-at-end) == p:others/theirs\ * && $(wc -l <probes-at-end) == 1 ]]
    done
}

@test "arm64: doctor sees the kernel as it is" {
    on 6.1-rt
    cat doctor.txt doctor-hidden.txt
    grep -E 'kernel .*aarch64, PREEMPT_RT' doctor.txt
    grep -E 'ok +BTF' doctor.txt
    grep -E 'LACK +BTF' doctor-hidden.txt
    grep 'with the ringbuf back end' doctor-hidden.txt
}

@test "arm64: the kernels log no fault" {
    run -1 grep -E 'BUG|WARNING|Oops' "$BATS_FILE_TMPDIR"/{5.10,6.1-rt}/out/kernel.log
}
