#!/usr/bin/env bats
# What a user without root is told where the kernel shows no uprobe PMU: Debian's 6.1 made to look like an X3's
# 4.14, which has uprobes, and a kernel like a stock X5's, which has none. It needs `make ARCH=arm64 all sim`.
bats_require_minimum_version 1.5.0

# boot KERNEL: runs guest_rights.sh, and enters the folder of its results.
boot() {
    local repository=$BATS_TEST_DIRNAME/../..

    cp -r "$repository"/build/arm64/{bputraced,libbputraced-agent.so,sim/ucp} "$BATS_TEST_TMPDIR"
    "$repository/tests/vm/run" "$1" "$BATS_TEST_TMPDIR" "$BATS_TEST_DIRNAME/guest_rights.sh"
    cd "$BATS_TEST_TMPDIR/out" || return
    tail -n 100 doctor.txt pid.log command.log
    [[ $(<pid.status) == 1 ]]
    jq -e 'map(select(.cat == "task")) | length == 5' command.json
}

@test "without root, uprobes that only tracefs shows are said to need root" {
    boot 6.1
    grep 'needs root' pid.log
    grep 'back end agent, since .* without root' command.log
    grep -E '\? +uprobes .*needs root' doctor.txt
    grep 'sudo bputraced --pid PID$' doctor.txt
    run -1 grep -E 'no uprobes|CONFIG_UPROBE_EVENTS' doctor.txt pid.log command.log
}

@test "without root, a stock X5 is said to have no uprobes, and root is not offered as the fix" {
    boot x5-stock
    grep 'this kernel has no uprobes' pid.log
    grep -E 'sudo bputraced --pid [0-9]+ --inject' pid.log
    grep 'back end agent, since the kernel has no uprobes' command.log
    grep -E 'LACK +uprobes +this kernel has no uprobes: CONFIG_FTRACE is off' doctor.txt
    grep 'sudo bputraced --pid PID --inject$' doctor.txt
    run -1 grep -E 'needs? root|more choice' doctor.txt pid.log
}
