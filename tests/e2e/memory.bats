#!/usr/bin/env bats
# Shared memory, in the simulator's camera pipeline.
# shellcheck disable=SC2154 # lib.bash sets them
load lib

LEAK=65536

# trace_pipeline GENERATION BACKEND OPTION...: into trace.json and report.json.
trace_pipeline() {
    "$BPUTRACED" --backend "$2" -o trace.json -- "./$1/pipeline" "${@:3}" >tracer.log 2>&1
    "$BPUTRACED" report --json trace.json >report.json
}

@test "a leak is a finding that names the caller, on each back end" {
    for way in "dnn1 ringbuf" "ucp perfbuf" "ucp agent"; do
        # shellcheck disable=SC2086 # two words
        trace_pipeline $way --load loop --frames 40 --leak $LEAK
        grep 'probably leaks shared memory' tracer.log
        jq -e '[.findings[] | select(.reasons == ["leak"])] | length == 1 and (.[0].caller | test("keep_snapshot"))' report.json
        # The tensor calls end in libhbmem, and each buffer must still count once.
        jq -e '[.[] | select(.args.role == "allocate" and (.args.caller | test("keep_snapshot")))] as $leaked |
            [.[] | select(.ph == "C" and .name == "shared memory") | .args.live_bytes] as $live |
            $leaked | length > 20 and all(.args.bytes == '$LEAK' and .args.address and .args.physical) and
            $live[-1] - $live[-2] == '$LEAK trace.json
        jq -e '.memory | length == 1 and (.[0] | .growth_bytes_per_second > 0 and .counted_from == "start" and
            .live_bytes == .peak_bytes and .allocations_per_frame > 0.8 and .allocations_per_frame < 1.2)' report.json
    done
    "$BPUTRACED" report --html page.html trace.json
    grep -q '<b>Shared memory</b>' page.html
    grep -q 'probably leaks' page.html
}

@test "buffers that are freed are no leak, and a late attach says what it cannot count" {
    start app.log ./dnn1/pipeline --load pool --frames 40 --wait
    app=$pid
    await_line app.log '^ready'
    BACKEND=agent attach
    kill -USR1 "$app"
    wait "$tracer"
    "$BPUTRACED" report --json trace.json >report.json
    jq -e '.findings | any(.reasons | index("leak")) | not' report.json
    jq -e '.memory[0] | .allocations >= 20 and .counted_from == "attach"' report.json
    jq -e '.notes | any(test("before we attached is not counted"))' report.json
    jq -e '[.[] | select(.ph == "C" and .args.live_bytes != null)] | all(.args.live_bytes >= 0)' trace.json
}

@test "a library call that --probe also names counts once, and its two slices nest" {
    for backend in ringbuf agent; do
        "$BPUTRACED" --backend $backend -o trace.json --probe libhbucp:hbUCPMemFlush -- ./ucp/pipeline --load loop --frames 10
        "$BPUTRACED" report --json trace.json >report.json
        jq -e '.probes[] | select(.name == "hbUCPMemFlush") | .count == 20' report.json
        jq -e '[("probe", "stage") as $cat | map(select(.cat == $cat and .name == "hbUCPMemFlush")) | sort_by(.ts)] |
            transpose | length == 20 and all((.[0].ts < .[1].ts) == (.[0].ts + .[0].dur > .[1].ts + .[1].dur))' trace.json
    done
}

@test "a failed allocation is an incident" {
    trace_pipeline dnn1 ringbuf --load loop --frames 20 --leak 4000000 --ion-limit 40000000
    grep 'could not allocate' tracer.log
    jq -e --argjson failed "$(count '.args.role == "allocate" and .args.error')" '$failed > 0 and
        .memory[0].failed_allocations == $failed and
        (.incidents[0] | .cause == "error" and (.text | test("keep_snapshot.*could not allocate.*OUT_OF_MEMORY")))' report.json
    "$BPUTRACED" report --html page.html trace.json
    grep -q 'could not allocate' page.html
}
