#!/usr/bin/env bats
# ROS 2, on the stand-in nodes of tests/sim/ros2.
# shellcheck disable=SC2034,SC2154 # ros.bash and lib.bash share these variables

load ros

@test "ros: three nodes of Humble, attached late with ringbuf" {
    BACKEND=ringbuf follows_three_nodes
}

@test "ros: three nodes of Foxy with raw stamps, attached late with perfbuf" {
    SIM_ROS_RELEASE=foxy CAMERA="--stamps raw" BACKEND=perfbuf follows_three_nodes
}

@test "ros: three nodes of Jazzy on Cyclone DDS, attached late with the agent" {
    SIM_ROS_RELEASE=jazzy SIM_ROS_DDS=cyclone BACKEND=agent follows_three_nodes
}

@test "ros: the nodes of a launcher are traced from their start" {
    for backend in ringbuf perfbuf agent; do
        rm -f ros.bus ros.truth ./*.log
        CAMERA="--frames 15" LD_LIBRARY_PATH=$PWD/dnn1 "$BPUTRACED" --backend $backend -o trace.json -- "$LAUNCH" 2>tracer.log
        make_report
        counts_every_message
        reports '.frames[0].count == 15'
    done
}

@test "ros: a slow callback is named, with the messages that its queue loses" {
    SIM_ROS_RELEASE=foxy CODEC="--work 70ms --depth 3" start_three_nodes
    trace_nodes
    reports 'on_topics[0] | .reasons == ["slow_callback"] and .node == "/front/decoder" and .callback == "callback /hbmem_img"'
    reports 'topic("/hbmem_img") | .missed > 10 and .missed + .taken <= .published and .missed + .taken >= .published - 2'
    reports '.frames[0] | .main_stage == "topic /hbmem_img" and .dropped > 10'
    reports '.frames[0].text | test("last saw .* in topic /hbmem_img.*executor of /front/decoder is busy")'
}

@test "ros: a timer that delays the frames is told from a slow transport, with no receive time and no BPU" {
    export SIM_ROS_DDS=cyclone
    start_node relay --from /image --to /edges --work 5ms --timer 200ms --timer-work 130ms
    start_node relay --to /image
    trace_nodes
    reports 'on_topics | length == 1 and .[0].callback == "timer 1" and .[0].topic == "/image"'
    reports '.tasks == 0 and .frames[0].source == "topic" and .frames[0].count == 45'
}

@test "ros: a slow transport is named, though the executor is busy half of the time" {
    for dds in fast cyclone; do
        nodes=()
        rm -f ros.bus
        SIM_ROS_DDS=$dds SIM_ROS_DELAY_MS=60 start_node relay --from /image --to /edges --work 15ms
        start_node relay --to /image --messages 30
        trace_nodes
        reports 'on_topics[0] | .reasons == ["slow_transport"] and .topic == "/image"'
        reports '.frames[0].text | contains("transport of /image is slow")'
        reports 'topic("/image").transport_us.min >= 60000'
    done
}

@test "ros: dnn_node's full queue is named, and its drops are counted" {
    DNN="--postprocess 150ms" CAMERA="--frames 60" start_three_nodes
    trace_nodes
    has_true_latency
    reports '.frames[0].dropped == truly("drop"; "/image") and .frames[0].dropped > 10'
    reports '.frames[0].text | test("waits in a queue before thread worker.* of detector.*queue was probably full")'
}

@test "ros: messages with no header and an IMU's are no frames, and bad pointers do no harm" {
    for BACKEND in ringbuf agent; do
        nodes=()
        rm -f ros.bus ros.truth
        start_node relay --from /image --to /edges --bad-pointers 1
        start_node relay --to /image --header 0 --rate 60 --messages 40
        start_node relay --from /imu/raw --to /imu/data
        start_node relay --to /imu/raw --messages 15
        trace_nodes
        counts_every_message
        reports '.frames == []'
        [[ $(count '.args.stream == "/image" and .args.key') == 0 ]]
    done
}

@test "ros: rclpy's callbacks and delivery within a process have their notes" {
    start_node relay --from /image --client rclpy --work 5ms
    start_node relay --to /image --intra-process 1 --messages 15
    trace_nodes
    reports 'topic("/image").callback_us.min >= 5000'
    reports '.notes | any(contains("rclpy")) and any(startswith("15 messages were delivered within a process"))'
}

@test "ros: 5,000 messages a second are all counted" {
    for BACKEND in ringbuf agent; do
        nodes=()
        rm -f ros.bus ros.truth
        start_node relay --from /ticks --depth 4000
        start_node relay --to /ticks --rate 5000 --messages 2500
        trace_nodes
        reports '.lost_events == 0 and (topic("/ticks") | .published == 2500 and .taken == 2500 and .missed == 0)'
        reports '.frames == []'
    done
}

@test "ros: --node chooses running and later nodes, for a capture, top and the metrics" {
    local name=node$$
    start_node relay --from /image --ros-args -r "__node:=$name" -r __ns:=/front
    start_node relay --from /image --ros-args -r "__node:=other$$"
    start top.log "$BPUTRACED" top --node "/front/$name" --json --interval 500ms
    await_line top.log '^\{'
    echo "node = $name, later$$" >robot.conf
    start_tracer --config robot.conf -o trace.json --metrics metrics.prom
    start_node relay --to /image --messages 20 --ros-args -r "__node:=later$$"
    await_line tracer.log "tracing process $pid"
    run_nodes
    await_line top.log "\"node\": ?\"/front/$name\""
    kill -INT "$tracer"
    wait "$tracer"
    make_report
    reports 'topic("/image") | .published == 20 and .taken == 20 and (.subscribers | length) == 1'
    grep -qxF 'bputraced_topic_taken_total{topic="/image"} 20' metrics.prom
    "$BPUTRACED" report trace.json --html report.html
    grep -qF "<td>/front/$name: callback /image" report.html
}

@test "ros: without ROS's environment, the command to type is given, and it works" {
    mkdir bin
    # shellcheck disable=SC2016
    printf '#!/bin/sh\necho "$AMENT_PREFIX_PATH $LD_LIBRARY_PATH $*" >ran\n' >bin/ros2
    chmod +x bin/ros2
    run env -i SUDO_USER=sunrise PATH=/nowhere "$BPUTRACED" -o trace.json -- ros2 launch "my robot.py"
    [[ $status != 0 && $output == *"sudo has removed it"* ]]
    command=$(sed -n 's/^ *sudo -E //p' <<<"$output")
    PATH=$PWD/bin:$PATH AMENT_PREFIX_PATH=/ros LD_LIBRARY_PATH=/ros/lib bash -c "$command" || true
    [[ $(<ran) == "/ros /ros/lib launch my robot.py" ]]
}

@test "ros: a program without ROS makes none of its events, though ROS's libraries lie beside it" {
    trace dnn1 --tasks 20
    make_report
    jq -e '.tasks == 20 and .topics == [] and .callbacks == []' report.json
}
