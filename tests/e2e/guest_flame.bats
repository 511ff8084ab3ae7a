#!/usr/bin/env bats
# One boot of a kernel like a stock X5's, with no uprobes, tracepoints or BTF. Whole-machine sampling is
# tested here, where the machine is ours alone.
load lib
load profiling

setup_file() {
    local tree=$BATS_FILE_TMPDIR/tree python

    CROSS=aarch64-linux-gnu- "$REPOSITORY/tests/targets/build" "$tree" shares oddities
    mkdir "$BATS_FILE_TMPDIR/unstripped"
    cp "$tree/shares" "$BATS_FILE_TMPDIR/unstripped"
    aarch64-linux-gnu-strip -o "$tree/stripped" "$tree/shares"
    cp "$REPOSITORY/build/arm64/bputraced" "$tree"
    cp -r "$REPOSITORY/build/arm64/sim/dnn1" "$tree"
    python=$("$REPOSITORY/tests/python/interpreter" arm64)
    mkdir "$tree/python"
    cp -a "$python"/{lib,usr/bin,usr/lib} "$tree/python"
    cp "$REPOSITORY/tests/python/compress.py" "$tree"
    cp "$REPOSITORY/tests/python/shares.py" "$tree/检测.py"
    cat >"$tree/script" <<'END'
set -ex
mkdir -p /t/out
cd /t/out
flame() { /t/bputraced flame "$@"; }
flame -F 250 --archive spin.raw -o spin.folded -- /t/shares spin 3
flame --off-cpu -o sleep.folded -- /t/shares sleep 2
flame -F 250 --archive stripped.raw -- /t/stripped spin 0.3
flame -F 250 -o signal.folded -- /t/oddities signal 0.5
/t/bputraced stat --json -- /t/oddities counts 0.1 >stat.json

app="/t/dnn1/app --model net=bpu:5ms,Softmax:10ms --user-cpu 20ms --user-sleep 20ms --tasks 25"
flame -F 250 --during between -o between.folded -- $app
/t/bputraced -o trace.json -- $app --tasks 100

python="env LD_LIBRARY_PATH=/t/python/lib/aarch64-linux-gnu LC_ALL=C.UTF-8 /t/python/bin/python3.11"
flame -F 250 -o python.folded -- $python /t/检测.py spin 3
flame -F 250 --archive compress.raw -o compress.folded -- $python /t/compress.py 1.5
flame --off-cpu -o gil.folded -- $python /t/compress.py 1

flame -a -F 250 -d 1 -o idle.folded 2>idle.log
/t/bputraced stat -a -d 1 --json >idle.json
taskset 2 /t/shares spin 600 &
# Long enough that the start of the program, and the reading of its symbols, are a small part.
flame -a -F 250 -d 4 -o busy.folded
flame -C 0 -F 250 -d 0.5 -o cpu0.folded
flame -C 1 -F 250 -d 0.5 -o cpu1.folded
/t/bputraced top --functions -F 250 -n 1 >top.txt
kill $!
END
    "$REPOSITORY/tests/vm/run" "${KERNEL:-x5-stock}" "$tree" "$tree/script"
}

setup() {
    cd "$BATS_FILE_TMPDIR/tree/out" || return
}

@test "arm64: known shares are found without frame pointers" {
    has_known_shares spin.folded
}

@test "arm64: known sleeps are found" {
    grep -v 'waiting for a CPU' sleep.folded >"$BATS_TEST_TMPDIR/asleep.folded"
    has_known_shares "$BATS_TEST_TMPDIR/asleep.folded"
}

@test "arm64: stacks lead through a signal handler" {
    cat signal.folded
    between 95 "$(share signal.folded 'main;in_signal_handler;.*;handler;burn' ';burn')" 100
}

@test "arm64: Python's known shares, a native call below its caller, and the GIL" {
    has_python_shares python.folded
    cat compress.folded gil.folded
    between 50 "$(share compress.folded ';pack \(compress.py:13\);deflate;' ';pack ')" 100
    grep -qE '(:13\);\[GIL held by counter|;count .*;\[GIL held by thread [0-9]+)\];\[waiting for the GIL\] ' gil.folded
    "$BPUTRACED" flame compress.raw -o - | diff compress.folded -
}

@test "an arm64 archive gives the same graph here" {
    "$BPUTRACED" flame spin.raw -o "$BATS_TEST_TMPDIR/here.folded"
    diff spin.folded "$BATS_TEST_TMPDIR/here.folded"
}

@test "--debug-dir names the functions of a stripped arm64 program" {
    run -0 "$BPUTRACED" flame stripped.raw -o -
    [[ $output == *"stripped+0x"* && $output != *sixty* ]]
    run -0 "$BPUTRACED" flame stripped.raw --debug-dir "$BATS_FILE_TMPDIR/unstripped" -o -
    [[ $output == *"main;work;outer;sixty"* ]]
}

@test "without uprobes, the agent's tasks serve --during and thread states" {
    between 80 "$(share between.folded ';preprocess_frame;')" 100
    run -1 grep run_on_cpu between.folded
    between 20 "$("$BPUTRACED" report trace.json --json | jq '.models[0].between_running_percent')" 70
}

@test "a default capture names the function, and the place of a sleep" {
    "$BPUTRACED" report trace.json --json | jq -e '.findings[0] | debug | (.reasons | any(. == "own_code"))
        and (.text | test("preprocess_frame") and test("system call clock_nanosleep"))'
}

@test "idle time is left out, and its share is told" {
    cat idle.log idle.folded
    run -1 grep swapper idle.folded
    between 0 "$(weight idle.folded)" 150
    between 70 "$(sed -n 's/.*; \([0-9]*\)% of the CPU time was idle.*/\1/p' idle.log)" 100
    between 0 "$(jq .counters.cpu_time_us.total idle.json)" 600000
}

@test "-a finds a running program, and -C only on its CPU" {
    between 60 "$(share busy.folded '^shares;.*main;work;')" 100
    between 60 "$(share cpu1.folded '^shares;.*main;work;')" 100
    run -1 grep '^shares' cpu0.folded
    grep -E 'shares +sixty$' top.txt
}

@test "arm64: stat counts without hardware counters" {
    between 5000 "$(jq .counters.page_faults.total stat.json)" 5400
    jq -e '.counters.cycles | .status == "not supported" or .total > 0' stat.json
}
