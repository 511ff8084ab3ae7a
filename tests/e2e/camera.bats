#!/usr/bin/env bats
# Stages of OpenCV and V4L2, and processes that never load the BPU runtime.
# shellcheck disable=SC2034,SC2154 # shared with lib.bash
load lib

setup_file() {
    "$BATS_TEST_DIRNAME/../targets/build" "$BATS_FILE_TMPDIR" vision
    "$BATS_FILE_TMPDIR/vision" </dev/null >"$BATS_FILE_TMPDIR/expected" 2>/dev/null
}

setup() {
    need_root
    enter_test_folder
    cp "$BATS_FILE_TMPDIR"/{vision,libopencv_world.so,expected} .
    mkfifo input
}

# stages_hold FILTER: over the array of stages.
stages_hold() {
    jq -e "map(select(.cat == \"stage\")) | $1" trace.json >/dev/null || { echo "does not hold: $1" && return 1; }
}

# Two of the ten calls of resize throw. The calls of cvtColor, and half of the camera's, are inside others.
has_every_stage() {
    cmp expected output
    stages_hold 'group_by(.name) | map({(.[0].name): length}) | add == {"VIDIOC_DQBUF": 10, "cv::VideoCapture::read": 20,
        "cv::resize": 8, "cv::warpAffine": 10, "cv::imdecode": 10, "cv::dnn::dnn4_v1::NMSBoxes": 10, "cv::imshow": 10}'
    stages_hold 'map(select(.args.sensor).args) | map(.key | tonumber) == [range(2; 42; 2)] and
        (map(.dropped // 0) | add) == 19 and all(.age_us >= 20000)'
    diff <(jq -r '.[] | select(.cat == "stage" and .name == "VIDIOC_DQBUF") | "address " + .args.address' trace.json) \
        <(grep ^address app.log)
    run ! grep 'no task' tracer.log
}

@test "hooks keep floating-point arguments, returned structures and exceptions" {
    for backend in ringbuf perfbuf agent; do
        start_tracer --backend "$backend" -o trace.json -- sh -c 'exec ./vision <>input >output 2>app.log'
        await_line tracer.log 'tracing process [0-9]+ \(vision\)'
        echo >input
        wait "$tracer"
        has_every_stage
    done
}

@test "a process with no runtime is traced after a late attach" {
    for BACKEND in ringbuf perfbuf agent; do
        start app.log sh -c 'exec ./vision <>input >output'
        app=$pid
        await_line app.log ready
        attach
        grep -q "tracing process $app (vision), which has not loaded the BPU runtime" tracer.log
        echo >input
        wait "$app"
        wait "$tracer"
        has_every_stage
    done
}

@test "a program that makes other requests of ioctl gets no probe and no message" {
    for backend in ringbuf agent; do
        run -0 "$BPUTRACED" --backend "$backend" -o trace.json -- python3 -c 'import os, time; os.get_blocking(0); time.sleep(0.2)'
        [[ $output == *"we found no BPU runtime in python3"* && $output != *"tracing process"* ]]
    done
}

@test "the doctor shows a camera's libraries, layout and clock, and packs its frame's struct" {
    start app.log dnn1/camera --board x5-2024 --load camera --frames 3000
    eventually grep -q libvpf "/proc/$pid/maps"
    run -0 "$BPUTRACED" doctor -p "$pid" --bundle bundle.tar
    [[ $output == *"Libraries of process $pid (camera)"*libvpf.so.1*hbn_vnode_getframe* ]]
    grep -E 'ok +frame layout +X5 or S100, buffer at 56' <<<"$output"
    grep -E 'ok +frame clock +CLOCK_MONOTONIC_RAW fits' <<<"$output"
    tar -xOf bundle.tar bputraced-doctor/frames.txt | grep -E '^ 192 ( [0-9a-f]{2}){8}$'
}
