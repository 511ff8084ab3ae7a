#!/usr/bin/env bats
# Files as users bring them.
# shellcheck disable=SC2154,SC2016,SC2094 # bats sets stderr; $ is sed's; a generation also names its file
load lib
load reporting

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    for generation in dnn1 ucp; do
        vendor_log "$generation" --threads 3 --jitter 300 --slow-every 150 --name '模型😀 {"a"}' >"$generation"
    done
    "$BPUTRACED" convert ucp -o trace
    # What the vendor's grep and awk leave.
    grep -o '{"args.*' dnn1 | sed '1s/^/[/; $s/$/]/; $!s/$/ ,/' >filtered
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    cp "$BATS_FILE_TMPDIR"/{dnn1,ucp,trace,filtered} .
}

# reads_the_same "FILE..." COMMAND...: after the command has filtered each, with no warning.
reads_the_same() {
    local file
    for file in $1; do
        "${@:2}" <"$file" >changed
        reports '.tasks == 200' "$file"
        "$BPUTRACED" report --json changed 2>&1 | diff report.json -
    done
}

# refused PATTERN FILE: each command that reads files says this, and gives no result.
refused() {
    fails_with 1 "$1" report "$2"
    fails_with 1 "$1" diff ucp "$2"
    fails_with 1 "$1" convert "$2" -o refused.json
    [[ ! -e refused.json ]]
}

utf16() {
    sed '1s/^/\xef\xbb\xbf/' | iconv -f UTF-8 -t "UTF-16$1"
}

longest_line() {
    LC_ALL=C awk 'length > most { most = length } END { print most }' "$1"
}

ALL="dnn1 ucp trace filtered"

@test "gzip under any name, and standard input" {
    reads_the_same "$ALL" gzip
    gzip <trace | reports '.tasks == 200' -
}

@test "CRLF, a BOM and UTF-16" {
    reads_the_same "$ALL" sed 's/$/\r/'
    reads_the_same "$ALL" sed '1s/^/\xef\xbb\xbf/'
    reads_the_same "$ALL" utf16 LE
    reads_the_same "$ALL" utf16 BE
}

@test "a UTF-16 character may lie across two reads" {
    vendor_log ucp --name "$(printf '😀%.0s' {1..200})" >wide
    reads_the_same wide utf16 LE
    reads_the_same wide utf16 BE
}

@test "other encodings, and a mix of two, are named" {
    for file in dnn1 ucp; do
        for encoding in UTF-16LE UTF-16BE UTF-32LE; do
            iconv -f UTF-8 -t "$encoding" "$file" >bare
            refused 'UTF-16 or UTF-32 text, but no byte order mark' bare
            cat "$file" bare >mixed
            refused 'UTF-16 or UTF-32 text, but no byte order mark' mixed
        done
        { cat "$file" && utf16 LE <"$file"; } >mixed
        refused 'UTF-16 or UTF-32 text' mixed
        { utf16 LE <"$file" && cat "$file"; } >mixed
        refused 'starts as UTF-16, but a part' mixed
        iconv -f UTF-8 -t UTF-32 "$file" >wide
        refused 'is in UTF-32' wide
        iconv -f UTF-8 -t GB18030 "$file" >chinese
        run --separate-stderr -0 "$BPUTRACED" report chinese
        [[ $stderr == *"model name that is not UTF-8"* ]]
    done
}

@test "wrapped lines are refused at any width" {
    for file in dnn1 ucp; do
        for width in 1 7 40 80 81 132 200 240 $(($(longest_line "$file") - 10)); do
            fold -b -w "$width" "$file" >wrapped
            refused 'has wrapped lines' wrapped
        done
    done
    fold -w 80 trace | sed 's/ *$/\r/' >wrapped
    refused 'has wrapped lines' wrapped
}

@test "lines that are cut at a width are refused, however few" {
    for file in dnn1 ucp; do
        for width in 50 64 80 100 132 200 240 $(($(longest_line "$file") - 10)); do
            cut -b "-$width" "$file" >narrow
            refused 'lines (that are|seem to be|are) cut' narrow
        done
    done
    cut -b -44 filtered >narrow
    refused 'lines that are cut' narrow
    { vendor_log ucp --pid 5000 --tasks 1 --name "$(printf 'n%.0s' {1..100})" | grep ::Wait && cat ucp; } |
        cut -b -350 >narrow
    refused '2 lines that are cut' narrow
}

@test "a log may start and end in the middle of a line" {
    for file in dnn1 ucp; do
        tail -c +150 "$file" | head -c -60 | reports '.tasks == 200 and .incidents[0].task_id == 150' -
    done
}

@test "doubled lines count once" {
    reads_the_same "$ALL" sed p
    reads_the_same "dnn1 ucp" sed 'p; s/^/app[4000]: /'
    for file in dnn1 ucp; do
        { head -n 900 "$file" && cat "$file"; } >overlapping
        diff <("$BPUTRACED" convert "$file" -o -) <("$BPUTRACED" convert overlapping -o -)
    done
}

@test "the JSON logs of journalctl and Docker" {
    reads_the_same "$ALL" jq -Rc '{__CURSOR: "s=1", MESSAGE: ., _PID: "4000"}'
    reads_the_same "$ALL" jq -Rac '{log: (. + "\n"), stream: "stdout", time: "2026-03-01T14:02:00Z"}'
    for indent in None 4; do
        reads_the_same "dnn1 ucp" python3 -c "import json, sys
for line in sys.stdin.buffer: print(json.dumps({'MESSAGE': list(line[:-1]), '_PID': '1'}, indent=$indent))"
    done
    jq -Rc '{log: .}' ucp >docker
    diff <("$BPUTRACED" convert ucp -o -) <("$BPUTRACED" convert docker -o -)
    fails_with 1 'has wrapped lines' report <(fold -w 320 docker)
    fails_with 1 'lines that are cut' report <(cut -b -320 docker)
}

@test "colour escapes, even inside an event" {
    reads_the_same "$ALL" grep --color=always -E '"ph"|$'
    reads_the_same "trace filtered" jq -C .
}

@test "journal and ROS prefixes" {
    reads_the_same "$ALL" sed 's/^/Mar 01 14:02:00 board app[4000]: /'
    reads_the_same "$ALL" sed 's/^/[component_container-1] [INFO] [1772373720.5] [node]: /'
}

@test "the program's own output between lines" {
    reads_the_same "$ALL" sed -e '3~7a {"frame": 3, "boxes": [{"name": "cat"}]}' -e '5~11a loop { "half' \
        -e '2~13a {"result": [' -e '3~13a done]} \x00\xff'
}

@test "a missing bracket, a last comma, traceEvents and pretty-printing" {
    reads_the_same "trace filtered" sed '1s/^\[//'
    reads_the_same "trace filtered" sed '$s/]$//'
    reads_the_same "trace filtered" sed '$s/]$/,]/'
    reads_the_same "trace filtered" jq -c '{otherData: {ph: 1}, traceEvents: ., displayTimeUnit: "ns"}'
    reads_the_same "trace filtered" jq -S --tab .
    reads_the_same "trace filtered" python3 -m json.tool
}

@test "lines in any order" {
    reads_the_same "$ALL" tac
    reads_the_same "$ALL" sort
    reads_the_same "$ALL" shuf --random-source=ucp
}

@test "a filtered log gives what the raw one does, but for the time of day" {
    reports '.tasks > 0' filtered
    "$BPUTRACED" report --json dnn1 | grep -v wall_clock | diff report.json -
}

@test "traces joined with cat are read as the two files are" {
    reports '.tasks > 0' trace trace
    cat trace trace | "$BPUTRACED" report --json - | diff report.json -
    cat trace trace >both
    fails_with 1 'holds 2 captures' convert both -o out.json
}

@test "a cut last line or gzip stream, and a damaged line, are left out with a warning" {
    for file in $ALL; do
        head -c -30 "$file" >cut-line
        gzip <"$file" | head -c -300 >cut-gzip
        sed '100s/.\{25\}$//' "$file" >damaged
        sed '100s/"ts":[0-9.]*/"ts":NaN/' "$file" >no-time
        for case in "cut-line:cut short" "cut-gzip:cut short" {damaged,no-time}":1 damaged line"; do
            run --separate-stderr -0 "$BPUTRACED" report --json "${case%:*}"
            [[ $stderr == *warning*"${case#*:}"* ]]
            satisfies '.tasks > 180 and .incidents[0].task_id == 150' <<<"$output"
        done
    done
}

@test "a trace with only the documented keys is enough" {
    jq '[.[] | select(.cat == "task" or .cat == "fc" or .cat == "cpu_op" or .cat == "bpu")
        | del(.args.start_us, .args.release_us, .args.steps)
        | if .cat == "fc" or .cat == "cpu_op" then del(.args) else . end]' trace >bare
    reports '.incidents[0].task_id == 150 and (.models[0] | .never_released == 0
        and [.steps[].count] == [200, 200] and (.steps[0].p50 | near(2150; 60)))' bare
}

@test "what is no trace of ours gets an error that says what it is" {
    : >empty
    fails_with 1 'is empty' report empty
    echo '[]' >brackets
    fails_with 1 'is empty' report brackets
    echo '{"traceEvents":[{"ph":"X","cat":"cpu_op","name":"aten::add","ts":1,"dur":2,"pid":1,"tid":1},
        {"ph":"B","name":"main","ts":1,"pid":1,"tid":1}]}' >other
    fails_with 1 "another tool's trace" report other
    sed 's/"format":1/"format":2/' trace >newer
    fails_with 1 'newer trace format' report newer
    echo 'bputraced events 9' >newer
    fails_with 1 'format 9' convert newer -o out.json
    echo '[UCP]: log level = 3' >quiet
    fails_with 1 'HB_UCP_TRACE_LOG_LEVEL' report quiet
    seq 100 >numbers
    fails_with 1 'no trace events' report numbers
    fails_with 1 'a program' report "$BPUTRACED"
    fails_with 1 'a directory' report .
    fails_with 1 'No such file' report missing
    { gzip <trace | head -c 3000 && cat ucp; } >broken
    fails_with 1 'damaged' report broken
}

@test "endless lines and nesting are refused at their limits" {
    fails_with 1 'longer than the limit of 1.0 MB' report /dev/zero
    fails_with 1 'longer than the limit' report <(printf '[{"name":"' && tr '\0' a </dev/zero)
    python3 -c 'print("{\"ph\":\"i\",\"ts\":1}\n{\n\"" + "a" * 1100000 + "\"x\r" + "b" * 200000)' >long
    fails_with 1 'longer than the limit' report long
    fails_with 1 'deeper than the limit of 64' report <(tr '\0' '[' </dev/zero)
    fails_with 1 'deeper than the limit of 64' report <(yes '{"args":')
}

@test "the vendor's profiler files and Perfetto's traces are named, with the way forward" {
    printf '%s\n' '{"perf_result": {"FPS": 120.5}}' '***' '{"processor_latency": {}}' >profiler.log
    printf '%s\n' running_condition thread_num,1 '' perf_result FPS,120.5 >profiler.csv
    printf '\n\x06\x40\x01\x50\x01\x68\x01%.0s' {1..20000} >perfetto
    gzip <perfetto >perfetto.gz
    for file in profiler.log profiler.csv; do
        refused "vendor's profiler" "$file"
        grep -q 'bputraced .* -- hrt_model_exec' failed.err
    done
    refused 'a Perfetto trace' perfetto
    refused 'a Perfetto trace' perfetto.gz
    reads_the_same "$ALL" sed '1s/^/\n\n/'
}

@test "logs of 20,000 tasks joined with cat, in either order, with one pid or two" {
    local filter='[.models[] | {(.name): .statuses}] | add == {a: {ok: 20000}, b: {ok: 20000}}'
    for generation in dnn1 ucp; do
        # The two take turns on the core.
        vendor_log "$generation" --tasks 20000 --rest 3000 --name a >a
        vendor_log "$generation" --tasks 20000 --rest 3000 --name b --delay 2600 --slow-by 300 --slow-every 9 \
            --bpu 1967 >same
        sed 's/"pid":4000/"pid":5000/' same >b
        cat a b | reports "$filter" -
        jq '.models, .cores | del(.. | .pid?)' report.json >wanted
        for files in "b a" "a same" "same a"; do
            # shellcheck disable=SC2086 # two names
            cat $files | reports "$filter" -
            jq '.models, .cores | del(.. | .pid?)' report.json | diff wanted -
        done
    done
}

@test "processes with one pid whose lines are mixed are refused" {
    paste -d '\n' <(vendor_log ucp --name a) <(vendor_log ucp --name b --delay 30) >mixed
    refused 'mixes processes' mixed
}

@test "a long log is put in order" {
    vendor_log dnn1 --tasks 45000 --threads 2 --slow-every 44000 >long
    run --separate-stderr -0 "$BPUTRACED" report --json long
    [[ -z $stderr ]]
    satisfies '.models[0].statuses == {ok: 45000} and [.incidents[].task_id] == [44000]' <<<"$output"
    diff <(grep -v wall_clock <<<"$output") <(tac long | "$BPUTRACED" report --json - 2>&1 | grep -v wall_clock)
}

@test "a log larger than the window is read in order, and refused when it cannot be" {
    # Numbers that jump about take more room, so that fewer lines fill the window.
    awk 'BEGIN { for (i = 1; i <= 800000; i++) { n = sprintf("%d1234", 1e8 + rand() * 9e8)
        print "{\"ph\":\"E\",\"name\":\"Softmax\",\"ts\":" i ",\"args\":{\"task_id\":" n "1234,\"custom_id\":" n \
            "1234,\"core_id\":" n "1234,\"est_exe_time\":" n ",\"finish task time\":" n ",\"submit fc time\":" n \
            ",\"submit task time\":" n "}}" } }' >long
    cat long dnn1 | reports '.tasks == 200' -
    fails_with 1 'too large to put in order' report <(cat long && head -n 200 long)
}

@test "a trace that is too large to put in order gets a warning" {
    run --separate-stderr -0 "$BPUTRACED" report --json <(grep -m 1 '"cat":"task"' trace |
        awk -F '"ts":[0-9.]*' '{ for (i = 200000; i > 0; i--) print $1 "\"ts\":" i "000" $2 }')
    [[ $stderr == *"too large to put in order"* ]]
}

@test "diff past 256 models calls none gone or new that is not" {
    vendor_log ucp --tasks 300 --name 'm#' >old
    vendor_log ucp --tasks 300 --name 'm#' | awk -F '"desc":"m' 'NF > 1 {
        number = $2 + 0; $0 = $1 FS (301 - number) substr($2, length(number) + 1); sub(/m[0-9]+::/, "::") } 1' >new
    run --separate-stderr -0 "$BPUTRACED" diff old new --json --fail-above 10
    [[ $stderr == *"compared as one"* ]]
    satisfies '(.models | length) == 257 and all(.models[]; .only_in == null)' <<<"$output"
    grep -v '"m7"' new >less
    "$BPUTRACED" diff old less --json | satisfies '[.models[] | select(.only_in) | .name] == ["m7"]'
    for model in m1 m300; do
        "$BPUTRACED" diff old new --json --model "$model" |
            satisfies "[.models[] | .name, .tasks.old, .tasks.new] == [\"$model\", 1, 1]"
    done
}
