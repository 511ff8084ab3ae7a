#!/bin/sh
# The guest's half of guest_ros.bats.
set -eu

await() {
    until grep -qs "$2" "$1"; do sleep 0.05; done
}

start_node() {
    program=$1
    shift
    "/t/dnn1/$program" --truth ros.truth --wait 1 "$@" >"$program.log" 2>&1 &
    nodes="${nodes:-} $!"
    await "$program.log" ^ready
}

mkdir -p /t/out
cd /t/out
export SIM_ROS_BUS=/tmp/ros.bus
start_node dnn_node --ros-args -r __node:=detector
start_node hobot_codec --ros-args -r __node:=decoder -r __ns:=/front
start_node mipi_cam --frames 30
/t/bputraced --node detector,decoder,mipi_cam --inject -o trace.json >tracer.log 2>&1 &
tracer=$!
await tracer.log '^bputraced: [^-]'
# shellcheck disable=SC2086 # a list of pids
kill -USR1 $nodes && wait $nodes
kill -INT "$tracer"
wait
