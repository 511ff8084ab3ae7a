#!/usr/bin/env bats
# Perfetto's protobuf: what Perfetto finds in it, and that we read it as we read the JSON.
# shellcheck disable=SC2154 # the libraries set these
load service
load reporting

FIXTURE=$REPOSITORY/tests/fixtures/format-1-varied-dnn1.pftrace

# capture OPTION...: one capture in both formats.
capture() {
    "$BPUTRACED" -o trace.pftrace --save-events saved "$@" >tracer.log 2>&1
    "$BPUTRACED" convert saved -o trace.json
}

same_report() {
    diff <("$BPUTRACED" report --json "$1" || echo "$1") <("$BPUTRACED" report --json "$2" || echo "and $2")
}

is_whole() {
    same_report trace.json trace.pftrace
    view same-events trace.json trace.pftrace
}

@test "Perfetto finds all of tasks in flight together, with odd names and errors" {
    capture -- ./dnn1/app --model 'q\x22\x0a\xe4=bpu:1ms,cpu:50us,bpu:200us' --in-flight 6 --threads 2 --cores 2 \
        --tasks 100 --plant cancel%7:100us --plant throw%11 --plant refuse%13
    is_whole
    view perfetto trace.pftrace
}

@test "and all of a camera pipeline, with its frames in a group of their own" {
    capture -- ./dnn1/pipeline --load queue --frames 25
    is_whole
    view perfetto trace.pftrace --sql "select distinct p.name from slice s join track t on t.id = s.track_id
        join track p on p.id = t.parent_id where s.name glob 'frame [0-9]*'" | jq -se '. == [{name: "Frames"}]'
}

@test "a task of two segments and an operator takes at most 200 bytes" {
    capture --thread-states off -- ./dnn1/app --model m=bpu:200us,Softmax:50us,bpu:200us --tasks 1500
    same_report trace.json trace.pftrace
    (($(stat -c %s trace.pftrace) <= 200 * 1500))
}

@test "it converts both ways, and is read from a pipe, gzipped and joined" {
    "$BPUTRACED" convert "${FIXTURE%.pftrace}.events" -o trace.json
    same_report "${FIXTURE%.pftrace}.json" "$FIXTURE"
    "$BPUTRACED" convert trace.json -o trace.pftrace.gz
    "$BPUTRACED" convert - -o back.json <trace.pftrace.gz
    "$BPUTRACED" convert trace.json -o again.json
    diff <(sort again.json) <(sort back.json)
    same_report <(cat trace.json trace.json) <(gzip -dc trace.pftrace.gz trace.pftrace.gz)
    diff <("$BPUTRACED" diff trace.json trace.json --json | jq 'del(.. | .file?)') \
        <("$BPUTRACED" diff trace.json trace.pftrace.gz --json | jq 'del(.. | .file?)')
    "$BPUTRACED" convert trace.json --layout vendor -o vendor.json
    "$BPUTRACED" convert trace.json --layout vendor -o vendor.pftrace
    same_report vendor.json vendor.pftrace
}

# refused TEXT FILE
refused() {
    local status=0
    "$BPUTRACED" report "$2" 2>report.log || status=$?
    ((status == 1)) && grep -F "$1" report.log
}

has_tasks() {
    "$BPUTRACED" report --json "$1" 2>report.log | jq -e '.tasks > 0'
}

@test "a killed tracer leaves a file that loads" {
    start_app dnn1 --model m=bpu:2ms --tasks 100000
    start_tracer --pid "$app" -o trace.pftrace
    eventually has_tasks trace.pftrace
    kill -KILL "$tracer"
    wait "$tracer" || true
    has_tasks trace.pftrace
    grep -q 'has no capture_end' report.log
    view perfetto trace.pftrace
}

@test "a cut file gives its whole chunks, and damage is named" {
    { cat "$FIXTURE" && head -c -5 "$FIXTURE"; } >short
    has_tasks short
    grep -q 'cut short; its last, incomplete chunk' report.log
    head -c 40 "$FIXTURE" >start
    refused 'cut short before its first event' start
    { head -c -200 "$FIXTURE" && printf 'four' && tail -c 196 "$FIXTURE"; } >changed
    refused 'is damaged: the compressed data of a chunk is wrong' changed
    { cat "$FIXTURE" && printf '\n\x06\x40\x01\x50\x01\x68\x01'; } >foreign
    refused 'a packet that bputraced does not write' foreign
    python3 - "$FIXTURE" >bomb <<'END'
import sys, zlib
def field(tag, data):
    return tag + bytes([len(data) & 127 | 128, len(data) >> 7 & 127 | 128, len(data) >> 14]) + data
sys.stdout.buffer.write(open(sys.argv[1], "rb").read() + field(b"\n", field(b"\x92\x03", zlib.compress(bytes(1 << 25)))))
END
    refused 'unpacks to more than the limit' bomb
}

@test "the service writes parts, incidents and dumps in it, and deletes the oldest" {
    mkdir traces
    truncate -s 0 traces/bpu-000001-20200101T000000-part.pftrace.gz
    head -c 4M /dev/zero >traces/bpu-000001-20200101T000000-part.pftrace
    printf '%s\n' 'all = yes' 'out-dir = traces' 'trace-format = pftrace' 'continuous = yes' 'rotate-size = 64K' \
        'disk-budget = 4M' 'after = 100ms' >conf
    start_robot
    start_service --config conf
    on_robot ./dnn1/app --delay 2 --threads 4 --model a=bpu:200us,Softmax:20us --tasks 1200 --plant throw%1000
    eventually status_is '.tasks == 1200'
    await_line service.log '; trace: .*-error.pftrace$'
    on_robot "$BPUTRACED" dump
    stop_service

    local parts=(traces/*-part.pftrace)
    ((${#parts[@]} >= 2))
    [[ -z $(find traces -name '*-part.pftrace' -size +64k) && -e traces/bpu-000001-20200101T000000-part.pftrace.gz ]]
    reports '.tasks == 1200' "${parts[@]}"
    reports 'any(.incidents[]; .cause == "error")' traces/*-error.pftrace
    has_tasks traces/*-dump.pftrace
    view perfetto traces/*-error.pftrace
}
