#!/usr/bin/env bats
# Frames against the truth of the simulated pipeline. Each load is traced from its launch and by a late attach.
# The boards take turns, so that the three back ends together cover them. ALL_BOARDS=1 runs each load on all.
# shellcheck disable=SC2030,SC2031,SC2034,SC2154 # variables are shared with setup and lib
load frames

BOARDS=(dnn1:x3 dnn1:x5-2024 ucp:s100 dnn1:x5 ucp:v4l2)

setup() {
    need_root
    cd "$BATS_TEST_TMPDIR" || return
    # The 16-bit ids of an X3 wrap during the run.
    OPTIONS=(--frames 36 --first-id 65520 --truth app.truth)
}

by_launch() {
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- nice -n -15 "$@" >app.log 2>tracer.log
}

by_attach() {
    start app.log nice -n -15 "$@" --wait
    app=$pid
    await_line app.log ^ready
    attach
    kill -USR1 "$app"
    wait "$app"
    wait "$tracer"
}

# check_one WAY GENERATION:BOARD LOAD CHECK...: in a folder of its own, since uprobes bind to a file.
check_one() {
    mkdir "$1-${2#*:}"
    cd "$1-${2#*:}" || return
    trap end_started EXIT
    cp -r "$REPOSITORY/build/sim/${2%:*}" sim
    local program=sim/pipeline
    [[ $3 != camera ]] || program=sim/camera
    [[ ! -e $program-${2#*:} ]] || program+=-${2#*:}
    "by_$1" "$program" --board "${2#*:}" --load "$3" "${OPTIONS[@]}"
    check_way "$1" "${@:4}"
    BATS_TEST_COMPLETED=1
}

# check_load LOAD CHECK...: the programs mostly sleep, so both ways run at once.
check_load() {
    local -A first=([ringbuf]=0 [perfbuf]=2 [agent]=4)
    local turn=$((BATS_TEST_NUMBER + first[$BACKEND])) rounds=1 way board job jobs failed=0
    [[ -z ${ALL_BOARDS:-} ]] || rounds=${#BOARDS[@]}
    for ((; rounds > 0; rounds--, turn--)); do
        jobs=()
        for way in launch attach; do
            board=${BOARDS[turn++ % ${#BOARDS[@]}]}
            check_one "$way" "$board" "$@" > >(sed "s/^/$way, $board: /") 2>&1 &
            jobs+=($!)
        done
        for job in "${jobs[@]}"; do
            wait "$job" || failed=1
        done
    done
    ((!failed))
}

has_more_frames() {
    (($(wc -l <app.truth) > $1))
}

@test "one loop, whose output does not change" {
    OPTIONS+=(--buffers 40)
    "$REPOSITORY/build/sim/dnn1/pipeline" "${OPTIONS[@]}" --rate 1000 --postprocess 0 >untraced.log
    check_load loop
    for log in */app.log; do
        grep -qxF "$(tail -n 1 untraced.log)" "$log"
    done
}

@test "a loop that falls behind its camera" {
    check_load behind --drops
}

@test "a queue that drops its oldest, with the camera's buffer as the tensor" {
    check_load queue --drops --all-exact
}

@test "the same queue with a copy and marks" {
    check_load marks --drops --all-exact
}

@test "two cameras with the same ids" {
    check_load two-cameras
}

@test "a pool of workers, with an input allocated for each frame" {
    OPTIONS+=(--depth 2 --postprocess 90ms)
    check_load pool --drops
}

@test "a scaler, an encoder and a display" {
    unset 'BOARDS[-1]' # V4L2 has no scaler
    check_load media
}

@test "an attach to a queue that is already full" {
    cp -r "$REPOSITORY/build/sim/dnn1" sim
    start app.log nice -n -15 sim/pipeline --load queue --frames 100000 --truth app.truth
    app=$pid
    eventually grep -qs '"dropped":"queue"' app.truth
    attach
    eventually has_more_frames $(($(wc -l <app.truth) + 40))
    kill "$app"
    wait "$app"
    wait "$tracer"
    frames_are_true --attached --drops --all-exact
}

@test "a camera process with no DNN runtime" {
    check_load camera
}
