#!/usr/bin/env bats
# One boot of Debian's systemd on arm64, with the package's files. guest_service.sh is what happens there.
# It needs `make ARCH=arm64 deb sim`.
load lib

setup_file() {
    local tree=$BATS_FILE_TMPDIR/tree

    mkdir "$tree"
    dpkg-deb -x "$REPOSITORY"/build/bputraced_*_arm64.deb "$tree/root"
    cp -r "$REPOSITORY/build/arm64/sim/ucp" "$tree"
    # With a counted clock, a busy host cannot trip systemd's timeouts.
    ICOUNT=1 SYSTEMD=1 LIMIT_S=900 "$REPOSITORY/tests/vm/run" 6.1 "$tree" "$BATS_TEST_DIRNAME/guest_service.sh" ||
        { cat "$tree/out/journal" && return 1; }
}

setup() {
    cd "$BATS_FILE_TMPDIR/tree/out" || return
    cat journal
}

@test "systemd: the unit is ready once it traces, in its sandbox" {
    jq -e '.backend == "ringbuf" and .problems == []' started.json
    [[ $(xargs <sandbox) == "CapBnd: 0000000001284002 NoNewPrivs: 1 Seccomp: 2" ]]
    [[ $(sort limits | xargs) == "MemoryMax=134217728 Nice=10" ]]
    run -1 grep -E 'bputraced.service:[0-9]+|Permission denied|not permitted' journal
}

# attached_through_tracefs NAME BACKEND
attached_through_tracefs() {
    jq -e --arg backend "$2" '.backend == $backend and .tasks > 0' "$1.json"
    grep "^p:bputraced_$(jq .pid "$1.json")/" "$1.probes"
}

@test "systemd: the unit leaves the cgroup CPU controller off" {
    grep -w cpu controllers-offered
    grep -w memory controllers-on
    run -1 grep -w cpu controllers-on
    # With cgroup v1, which this guest does not use, accounting switches it on too.
    run -1 grep -E '^((Startup)?CPU(Accounting|Quota|Weight|Shares)|Delegate|Slice)' \
        ../root/lib/systemd/system/bputraced.service
}

@test "systemd: on Linux 6.1 it attaches through tracefs, and without that through the uprobe PMU" {
    attached_through_tracefs normal ringbuf
    jq -e '.backend == "ringbuf" and .tasks > 0' pmu.json
    [[ -e pmu.probes && ! -s pmu.probes ]]
}

@test "systemd: with no uprobe PMU it reaches tracefs: mounted, not mounted, or only under debugfs" {
    for place in perfbuf unmounted debugfs; do
        attached_through_tracefs $place perfbuf
    done
    run -1 grep ' /sys/.* tracefs ' debugfs.mounts
}

@test "systemd: with no way to attach, it names tracefs and does not blame the kernel" {
    jq -e '.backend == "agent"' unreachable.json
    grep 'back end agent, since we cannot write uprobe_events in tracefs' journal
    run -1 grep 'has no uprobes' journal
}

@test "systemd: an incident of a later program of another user gets a trace and a line" {
    holds 'length >= 10 and any(.args.task_id == 10 and .args.status != "ok")' bpu-000001-*-error.json
    [[ $(grep -c 'incident: failing #10 .*; cause: error; trace: /var/lib/bputraced/traces/' journal) == 1 ]]
    [[ $(xargs <modes) == "750 640 600" ]]
    promtool check metrics <bputraced.prom
}

@test "systemd: a reload misses no task, and a bad one fails and changes nothing" {
    jq -e '.lost_events == 0 and any(.models[]; .name == "steady" and .tasks == 60)' reloaded.json
    grep "/etc/bputraced.conf:$(<refused-line): slow takes" journal
    grep 'incident: slowed #5 .* over 1.0 s.*; cause: bpu' journal
}

@test "systemd: a step of the wall clock is said once, and later traces have the new time" {
    [[ $(grep -c 'wall clock stepped back' journal) == 1 ]]
    [[ $(<stepped) == */bpu-000003-20010203T*-dump.json ]]
    jq -e 'first.args.wall_clock | startswith("2001-02-03")' "$(basename "$(<stepped)")"
}

@test "systemd: after SIGKILL it is restarted, and traces the program that went on" {
    holds 'any(.name == "survivor")' "$(basename "$(<restarted)")"
}

@test "systemd: every back end works in the sandbox" {
    for backend in perfbuf agent; do
        jq -e ".backend == \"$backend\" and .tasks > 0" $backend.json
    done
}

@test "systemd: it feeds the watchdog, and stops cleanly" {
    [[ $(sort stopped | xargs) == "ActiveState=inactive ExecMainStatus=0 Result=success" ]]
    [[ ! -s probes-left ]]
}
