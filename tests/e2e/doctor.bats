#!/usr/bin/env bats
# The doctor, on a made-up board. guest_release.bats has it on a kernel without uprobes.
# shellcheck disable=SC2154 # lib.bash sets them
load lib

setup() {
    enter_test_folder
    export BPUTRACED_SYSFS=$PWD/sys
    core=sys/devices/system/bpu/bpu0
    mkdir -p "$core" sys/firmware/devicetree/base
    echo 38 >"$core/ratio"
}

says() {
    grep -E -- "$1" <<<"$output" || { echo "no line like $1 in: $output" && return 1; }
}

# Keeps fc_time as the driver would, from what the simulator records.
play_driver() {
    while sleep 0.1; do
        {
            printf 'index\tid:hwid\t\tgroup\tprio\ts_time\te_time\tr_time\n'
            tail -n 17 app.truth | jq -Rr 'fromjson? | .fcs[]? | [0, "1:1", "0:1", 0, (.handover_us / 1000 | floor),
                (.end_us / 1000 | floor), "\(.end_us - .handover_us | round)us"] | @tsv'
        } >fc_time.new
        mv fc_time.new "$core/fc_time"
    done
}

@test "doctor names the board, as text, and a setting that breaks the queue rule" {
    printf 'RDK X5 \e[31mV1.0\0' >sys/firmware/devicetree/base/model
    echo 2 >"$core/limit"
    run -0 "$BPUTRACED" doctor dnn1
    says 'model +RDK X5 \\x1b\[31mV1.0$'
    says 'ok +BPU +core 0 is 38% busy'
    says 'LACK +queue order +limit is 2 on core 0'
    says 'Fix: .*echo 0 \| sudo tee /sys/devices/system/bpu/bpu0/limit'
}

@test "doctor tells the generations apart, and lists the probe points" {
    run -0 "$BPUTRACED" doctor dnn1
    says '^Runtime on disk: DNN 1.x$'
    says '122 CPU operators'
    says '2 calls of write, 1 call of read'
    says "build id $(readelf -n dnn1/libdnn.so | awk '/Build ID/ { print $3 }')"
    run -0 env LD_LIBRARY_PATH="$PWD/ucp" "$BPUTRACED" doctor
    says '^Runtime on disk: UCP$'
    says 'hbUCPSubmitTask'
}

@test "doctor says what a missing library or symbol costs" {
    rm dnn1/libcnn_intf.so.1
    sed -i 's/hbDNNWaitTaskDone/hbDNNWaitTaskGone/' dnn1/libdnn.so
    run -0 "$BPUTRACED" doctor dnn1
    says 'LACK +library +no libcnn_intf'
    says 'Lost: FCs and BPU time are not shown'
    says 'no place found for hbDNNWaitTaskDone'
    says 'Lost: tasks have no latency'
    [ "$(grep -c LACK <<<"$output")" = "$(grep -c 'Fix: ' <<<"$output")" ]
}

@test "doctor finds a running program by itself, and the back end" {
    need_root
    start_app ucp --wait
    run -0 "$BPUTRACED" doctor
    says "^Runtime of process $app \(app\): UCP$"
    says 'with the ringbuf back end'
}

@test "doctor without root says what it could not try" {
    need_root
    run -0 setpriv --bounding-set -all --inh-caps -all "$BPUTRACED" doctor dnn1
    says 'LACK +root'
    says '\? +ring buffer +we lack the rights'
    says 'with the agent back end'
}

@test "a bundle has the report and events that pair again, and our times are the driver's" {
    need_root
    start_app dnn1 --threads 2 --model m=bpu:5ms
    start driver.log play_driver
    run -0 "$BPUTRACED" doctor -p "$app" --bundle bundle.tgz
    says 'fc_time +core 0: we saw 1[0-7] of the driver.s last 1[0-7] FCs'
    says 'difference for the same FC: median [0-9]{1,3} us'

    tar -xzf bundle.tgz
    cd bputraced-doctor
    grep -q 'build id [0-9a-f]\{40\}' doctor.txt
    grep -q 'we saw' doctor.txt
    grep -q r_time bpu0-fc_time.txt
    "$BPUTRACED" convert capture.events -o trace.json
    holds 'map(select(.name == "m" and .args.status == "ok")) | length > 20'
}

@test "a bundle says so when the driver's times are not ours" {
    need_root
    printf 'index\n1\t1:1\t0:1\t0\t5\t95\t90000us\n' >"$core/fc_time"
    start_app ucp
    run -0 "$BPUTRACED" doctor -p "$app" --bundle bundle.tar
    says 'we saw 0 of the driver.s last 1 FCs'
    says 'driver 90,000 us'
    says 'We disagree with the driver'
}

@test "with nothing to capture, a bundle still has the report; - is standard output" {
    "$BPUTRACED" doctor dnn1 --bundle - >bundle.tar 2>doctor.log
    tar -xOf bundle.tar bputraced-doctor/doctor.txt | diff - doctor.log
    grep -q 'LACK  *events' doctor.log
}

@test "doctor refuses what it cannot use" {
    run -1 "$BPUTRACED" doctor nowhere
    says 'cannot read nowhere: No such file'
    run -1 "$BPUTRACED" doctor dnn1 --bundle nowhere/bundle.tar
    says 'cannot write nowhere/bundle.tar'
    run -1 "$BPUTRACED" doctor -p 2147483647
    says 2147483647
    run -2 "$BPUTRACED" doctor -p one
    run -2 "$BPUTRACED" doctor --inject
    run -2 "$BPUTRACED" doctor --bundle
}
