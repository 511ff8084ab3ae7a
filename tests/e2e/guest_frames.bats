#!/usr/bin/env bats
# Frames on arm64, on a kernel like a stock X5's, where the agent is the only way. It needs `make ARCH=arm64 all
# sim`. The guest's clock counts instructions, so a busy host does not change what happens in it.
load frames

setup_file() {
    local tree=$BATS_FILE_TMPDIR/tree

    mkdir "$tree"
    cp -r "$REPOSITORY"/build/arm64/{bputraced,libbputraced-agent.so,sim/dnn1,sim/ucp} "$tree"
    ICOUNT=1 "$REPOSITORY/tests/vm/run" "${KERNEL:-x5-stock}" "$tree" "$BATS_TEST_DIRNAME/guest_frames.sh"
}

setup() {
    :
}

# check_load LOAD CHECK...
check_load() {
    for way in launch attach; do
        cd "$BATS_FILE_TMPDIR/tree/out/$1-$way" || return
        check_way "$way" "${@:2}"
    done
}

@test "arm64: one loop" {
    check_load loop
}

@test "arm64: a loop that falls behind its camera" {
    check_load behind --drops
}

@test "arm64: a queue that drops its oldest, with the camera's buffer as the tensor" {
    check_load queue --drops --all-exact
}

@test "arm64: the same queue with a copy and marks" {
    check_load marks --drops --all-exact
}

@test "arm64: two cameras with the same ids" {
    check_load two-cameras
}
