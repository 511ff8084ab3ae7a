# What the tests of ROS 2 share.
# shellcheck disable=SC2034,SC2154 # lib.bash and the tests share these

load lib

LAUNCH=$REPOSITORY/tests/sim/ros2/launch

# start_node PROGRAM OPTION...: it waits for its signal, and is added to `nodes`.
start_node() {
    local log=node${#nodes[@]}.log
    start "$log" nice -n -15 "./dnn1/$1" --truth ros.truth --wait 1 "${@:2}"
    await_line "$log" ^ready
    nodes+=("$pid")
}

start_three_nodes() {
    # shellcheck disable=SC2086 # lists of words
    {
        start_node dnn_node $DNN --ros-args -r __node:=detector
        SIM_ROS_DELAY_MS=0 start_node hobot_codec $CODEC --ros-args -r __node:=decoder -r __ns:=/front
        start_node mipi_cam $CAMERA
    }
}

run_nodes() {
    kill -USR1 "${nodes[@]}"
    for pid in "${nodes[@]}"; do
        wait "$pid"
    done
}

make_report() {
    "$BPUTRACED" report trace.json --json >report.json
    "$BPUTRACED" report trace.json | sed -n 1,40p >report.log
}

trace_nodes() {
    app=$(IFS=, && echo "${nodes[*]}")
    attach
    run_nodes
    wait "$tracer"
    make_report
}

reports() {
    jq -e --slurpfile truth ros.truth "
        def truly(\$event; \$topic): [\$truth[] | select(.event == \$event and .topic == \$topic)] | length;
        def topic(name): [.topics[] | select(.name == name)][0];
        def on_topics: [.findings[] | select(.topic)];
        $1" report.json >/dev/null || { echo "does not hold: $1" && return 1; }
}

counts_every_message() {
    reports '.lost_events == 0'
    reports '.topics | all(.published == truly("publish"; .name) and .taken == truly("take"; .name))'
    reports '.topics | all(.paired == .taken)'
    # shellcheck disable=SC2016
    reports '[.topics[].name] | sort == ([$truth[] | select(.event == "publish").topic] | unique)'
}

# After a late attach, the camera's first get is not seen.
has_true_latency() {
    reports '(.frames | length) == 1 and (.frames[0].count - truly("publish"; "/detections") | . == 0 or . == -1)'
    # shellcheck disable=SC2016
    reports '([$truth[] | select(.event == "sensor" or .topic == "/detections")] | group_by(.stamp)
        | map(select(length == 2) | .[1].us - .[0].us) | sort | .[(length - 1) / 2 | floor:length / 2 + 1 | floor]) as $middle
        | .frames[0].latency_us.p50 | . > 0.95 * $middle[0] and . < 1.05 * $middle[-1]'
}

follows_three_nodes() {
    start_three_nodes
    trace_nodes
    has_followed_three_nodes
}

has_followed_three_nodes() {
    counts_every_message
    has_true_latency
    reports '.frames[0] | .source == "camera" and .tie == "exact" and .dropped == 0'
    reports '[.frames[0].stages[].name] | contains(["topic /hbmem_img", "callback /image", "yolov8n"])'
    reports 'topic("/image") | .publisher == "/front/decoder" and .subscribers[0].node == "detector"'
    reports 'topic("/image").callback_us.min >= 2000'
}
