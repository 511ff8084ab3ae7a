#!/usr/bin/env bats
# include/bputraced.h and bputraced.py, in programs that have no BPU runtime.
# shellcheck disable=SC2034,SC2154 # shared with lib.bash
load lib

BACKENDS=(ringbuf perfbuf agent)
export PYTHONDONTWRITEBYTECODE=1

setup() {
    need_root
    cd "$BATS_TEST_TMPDIR" || return
    export PYTHONPATH=$REPOSITORY
}

# build COMPILER FLAG...: ./marked and its library, stripped.
build() {
    local from=$REPOSITORY/tests/marks
    local flags=(-I"$REPOSITORY/include" -Wall -Wextra -pedantic -Werror -fvisibility=hidden -ffunction-sections
        "-Wl,--gc-sections" -s)

    "$@" "${flags[@]}" "$from/library.c" -fPIC -shared -o libwork.so
    "$@" "${flags[@]}" "$from"/{marked,stages}.c -x none ./libwork.so -o marked
}

# At least 20 whole frames, with each span once and the right ids.
has_whole_frames() {
    jq -e '[.[] | select(.cat == "mark" and .args.key)] | group_by(.args.key | tonumber) | .[2:-1] |
        length >= 20 and all(map(.name) | sort == ["frame begins", "frame ends", "preprocess", "resize"])' trace.json
    jq -e '[.[] | select(.cat == "mark" and .name == "outside")] | all(.args.key == null and .dur >= 2000)' trace.json
    (($(count '.cat == "mark" and .name == "in a library"') >= 20))
    [[ $(count '.name == "bad marks"') == 0 ]]
}

has_frames_so_far() {
    (($(grep -cs '"name":"frame ends"' trace.json) > 40))
}

# attach_late COMMAND...
attach_late() {
    for BACKEND in "${BACKENDS[@]}"; do
        rm -f trace.json
        start app.log "$@"
        app=$pid
        await_line app.log '^ready'
        attach
        eventually has_frames_so_far
        kill -INT "$tracer"
        wait "$tracer"
        kill "$app"
        has_whole_frames
    done
}

@test "every mark of a stripped program is traced from its start, on each back end" {
    build gcc -std=c99 -O2
    for backend in "${BACKENDS[@]}"; do
        "$BPUTRACED" --backend "$backend" -o trace.json -- ./marked frames 100 2>tracer.log
        has_whole_frames
        [[ $(count '.cat == "mark" and (.name == "resize" or .name == "in a library")') == 200 ]]
        run -1 grep 'no task was seen' tracer.log
    done
    "$BPUTRACED" report --json trace.json >report.json
    jq -e '.probes[] | select(.name == "outside") | .count == 100' report.json
    jq -e '.frames[0] | .source == "marks" and .count == 100' report.json
}

@test "marks survive other compilers, languages and linkers" {
    local ways=("g++ -x c++ -std=c++11 -O2 -flto -no-pie" "clang -std=c99 -O2" "gcc -O0 -fuse-ld=gold -Wl,--icf=all")
    for way in "${ways[@]}"; do
        # shellcheck disable=SC2086 # it has several words
        build $way
        for backend in ringbuf agent; do
            "$BPUTRACED" --backend "$backend" -o trace.json -- ./marked frames 100 2>tracer.log
            has_whole_frames
        done
    done
}

@test "C marks are traced after a late attach, on each back end" {
    build gcc -O2
    attach_late ./marked forever
}

@test "Python marks are traced after a late attach, on each back end" {
    attach_late /usr/bin/python3 "$REPOSITORY/tests/marks/marked.py"
}

@test "the agent sees Python's first mark, and odd arguments raise nothing" {
    "$BPUTRACED" --backend agent -o trace.json -- /usr/bin/python3 -c '
import bputraced
for name, frame in ("first", 2**64 - 1), (None, "x"), ("\udc80", None), (b"bytes", 1.5), ("x" * 10**6, 2**70):
    with bputraced.span(name, frame):
        pass' 2>tracer.log
    jq -e '[.[] | select(.cat == "mark" and .ph == "X")] |
        length == 5 and .[0].name == "first" and .[0].args.key == "18446744073709551615"' trace.json
}

@test "bad marks do no harm, and the report counts them" {
    build gcc -O2
    for backend in "${BACKENDS[@]}"; do
        "$BPUTRACED" --backend "$backend" -o trace.json -- ./marked bad 2>tracer.log
        iconv -f UTF-8 -t UTF-8 trace.json >/dev/null
        run -1 grep $'\x1b' tracer.log
        "$BPUTRACED" report --json trace.json >report.json
        jq -r '.notes[]' report.json >notes
        "$BPUTRACED" report trace.json | grep '^LIBRARY CALL OR MARK'
        grep '^100 marks had a begin and no end' notes
        grep '^3 marks had an end and no begin' notes
        grep '^2 marks ended a frame that had not begun' notes
        grep '^2 marks had no name' notes
        grep '^1 mark had a name of 255 bytes or more' notes
        grep '^1 mark had a name that is not UTF-8' notes
        grep '^502 marks had a new name after too many' notes
        jq -e '.probes | length == 502 and any(.name == "é" * 127)' report.json
    done
}

@test "BPUTRACED_DISABLE leaves nothing of the marks" {
    build gcc -O2 -DBPUTRACED_DISABLE
    ./marked frames 1
    run -1 grep bputraced marked
    BPUTRACED_DISABLE=1 /usr/bin/python3 -c '
import bputraced
with bputraced.span("a"):
    assert "memfd:bputraced" not in open("/proc/self/maps").read()'
}
