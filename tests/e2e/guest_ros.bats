#!/usr/bin/env bats
# ROS 2 on arm64, on a kernel like a stock X5's, where the agent is the only way. It needs `make ARCH=arm64 all sim`.
load ros

setup() {
    :
}

@test "arm64: three nodes, chosen by name and attached late" {
    cd "$BATS_TEST_TMPDIR"
    cp -r "$REPOSITORY"/build/arm64/{bputraced,libbputraced-agent.so,sim/dnn1} .
    ICOUNT=1 "$REPOSITORY/tests/vm/run" "${KERNEL:-x5-stock}" "$PWD" "$BATS_TEST_DIRNAME/guest_ros.sh"
    cd out
    make_report
    has_followed_three_nodes
}
