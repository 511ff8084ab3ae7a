#!/usr/bin/env bats
# One boot of a kernel like a stock X5's, where the agent is the only way. It needs `make ARCH=arm64 all sim
# agent-targets`.
load agent

setup_file() {
    local tree=$BATS_FILE_TMPDIR/tree built=$REPOSITORY/build/arm64

    mkdir "$tree"
    cp -r "$built"/{bputraced,libbputraced-agent.so,sim/dnn1,sim/ucp,agent-targets} "$tree"
    "$REPOSITORY/tests/vm/run" "${KERNEL:-x5-stock}" "$tree" "$REPOSITORY/tests/agent/guest.sh"
}

# look_at RUN: a folder that guest.sh left.
look_at() {
    cd "$BATS_FILE_TMPDIR/tree/out/$1" || return
    tail -n 20 ./*.log
    [[ $(<app.status) == 0 ]]
}

@test "on a stock X5 kernel, auto takes the agent and says why" {
    for generation in dnn1 ucp; do
        look_at "command-$generation"
        grep 'back end agent, since the kernel has no uprobes' tracer.log
        is_true
    done
}

@test "arm64: a command is traced without root, into children and a late dlopen" {
    look_at user
    is_true --all-exact
}

@test "arm64: a preloaded agent is found by --pid" {
    look_at preloaded
    is_true --all-exact
}

@test "arm64: without --inject, the error gives the command" {
    look_at inject-ucp
    [[ $(<refusal.status) == 1 ]]
    grep "sudo bputraced --pid $(<app.pid) --inject" refusal.log
}

@test "arm64: --inject sees every task of both generations" {
    for generation in dnn1 ucp; do
        look_at "inject-$generation"
        is_true
    done
}

@test "arm64: direct calls are hooked, even out of a branch's reach of the agent" {
    look_at inject-symbolic
    is_true --all-exact
}

@test "arm64: the thread that loaded the agent goes on undisturbed" {
    for habit in read poll epoll sigwait spin; do
        look_at "$habit"
        has_whole_tasks 20
    done
}

@test "arm64: wild pointers and exceptions pass through the hooks" {
    look_at wild
    has_whole_tasks 20
    look_at throw
    holds 'length == 20 and all(.args.status == "RUN_TASK_FAILED")'
}

@test "arm64: --probe harms no signature, and reaches a running program" {
    for way in probe probe-inject; do
        look_at "$way"
        has_every_signature
    done
    look_at probe-preloaded
    is_true --all-exact
    has_whole_tasks "$(probe_calls hbUCPReleaseTask)"
}

@test "arm64: a tracer that is killed while it holds a thread harms no target" {
    look_at killed
    (($(grep -c held rounds.log) > 0))
}
