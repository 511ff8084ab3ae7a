#!/usr/bin/env bats
# Python frames, the GIL and late imports, on real interpreters: Debian's, and conda-forge's for other versions.
load lib
load profiling

PROGRAMS=$REPOSITORY/tests/python
DEBIAN=/usr/bin/python3
BINDING=$REPOSITORY/build/examples/libbinding.so

setup_file() {
    cc -O1 -shared -fPIC "$PROGRAMS/native.c" -o "$BATS_FILE_TMPDIR/native.so"
    cp "$PROGRAMS/shares.py" "$BATS_FILE_TMPDIR/检测.py"
    MAKEFLAGS='' make -s -C "$REPOSITORY" ARCH= SANITIZE= BUILD=build example
}

setup() {
    need_root
    cd "$BATS_TEST_TMPDIR" || return
}

# use_python VERSION: sets `prefix` and `python`.
use_python() {
    local status=0

    prefix=/usr
    [[ $($DEBIAN -V) == "Python $1."* ]] || prefix=$("$PROGRAMS/interpreter" "$1") || status=$?
    ((status != 77)) || skip "needs micromamba, mamba or conda"
    python=$prefix/bin/python3
    return "$status"
}

flame() {
    "$BPUTRACED" flame "$@"
}

calls() {
    flame "${@:3}" -o "$1.folded" -- "$python" "$PROGRAMS/calls.py" "$1" "$BATS_FILE_TMPDIR/native.so" "$2"
    cut -c1-400 "$1.folded"
}

# tasks MODE [OPTION...]
tasks() {
    "$BPUTRACED" -o trace.json "${@:2}" -- $DEBIAN "$PROGRAMS/tasks.py" "$1" "$BINDING" >>tracer.log 2>&1
    "$BPUTRACED" report trace.json --json >report.json
    jq .findings report.json
}

# A function whose name ends in _a never calls one that ends in _b, nor the other way round.
has_no_mixed_stack() {
    run -1 grep -E '_a[ ;].*_b[ ;]|_b[ ;].*_a[ ;]|:58\).*spin_b|:59\).*spin_a|made_a \(b|made_b \(a' "$1"
}

# reads_version VERSION
reads_version() {
    use_python "$1"
    cc -D_GNU_SOURCE -I"$REPOSITORY/user" -isystem "$prefix/include/python$1" "$PROGRAMS/layout.c" \
        "$REPOSITORY/user/lib/python/layout.c" -o layout
    ./layout

    flame -o spin.folded -- "$python" "$BATS_FILE_TMPDIR/检测.py" spin 1.5
    has_python_shares spin.folded
}

# reads_calls: with the interpreter that reads_version chose.
reads_calls() {
    # One odd reading makes a line wait for 320 more before it gets native frames.
    for mode in calls lines; do
        calls $mode 3
        has_no_mixed_stack $mode.folded
        between 1 "$(share $mode.folded '_a \([a-z]*.py:[0-9]*\);.*;spin_a;|:58\);.*;spin_a;')" 60
    done
    # Here one address stands for both sides, so only the Python frames can be told apart.
    for mode in fresh shared; do
        calls $mode 0.3
        has_no_mixed_stack $mode.folded
        between 10 "$(share $mode.folded ';(made|through)_a ' ";$mode ")" 90
    done
    calls short 0.3
    has_no_mixed_stack short.folded
    between 60 "$(share short.folded ';short \(calls.py:3[2-5]\);' '<module> \(calls.py:101')" 100

    calls gil 0.5 --off-cpu
    between 50 "$(share gil.folded ';gil \(calls.py:79\);\[GIL held by infer\];\[waiting for the GIL\];$' ';gil \(')" 100
    grep -q '^python3;infer;.*;hold (calls.py:72);.*;rest;' gil.folded
}

@test "Python 3.8" {
    reads_version 3.8
    reads_calls
}

@test "Python 3.9, whose frames are like those of 3.8" {
    reads_version 3.9
}

@test "Python 3.10" {
    reads_version 3.10
    reads_calls
}

@test "Python 3.11" {
    reads_version 3.11
    reads_calls
}

@test "Python 3.12" {
    reads_version 3.12
    reads_calls
}

@test "an unknown version keeps its native frames, with a message" {
    use_python 3.13
    run -0 flame -o out.folded -- "$python" "$PROGRAMS/shares.py" spin 0.3
    [[ $output == *"this Python is newer than the versions that bputraced can read"* ]]
    between 80 "$(share out.folded _PyEval_EvalFrameDefault)" 100
    run -1 grep '\.py:' out.folded
}

@test "libpython in another program, a virtual environment's copy, and a pid namespace" {
    use_python 3.10
    echo 'int Py_BytesMain(int, char **); int main(int c, char **v) { return Py_BytesMain(c, v); }' >host.c
    cc host.c -o host -L"$prefix/lib" -lpython3.10 -Wl,-rpath,"$prefix/lib"
    $DEBIAN -m venv --copies --without-pip venv
    for command in "env PYTHONHOME=$prefix ./host" venv/bin/python "unshare --pid --fork $DEBIAN"; do
        # shellcheck disable=SC2086 # several words
        flame -o out.folded -- $command "$PROGRAMS/shares.py" spin 0.5
        between 35 "$(share out.folded ';后处理;.*;解码 \(shares.py:26\);')" 75
    done
}

@test "a running program: sleeps, top, an archive and pprof" {
    start target.log $DEBIAN "$BATS_FILE_TMPDIR/检测.py" sleep 600
    # shellcheck disable=SC2154 # `start` sets it
    eventually grep -q '^Threads:.2' "/proc/$pid/status"
    flame -p "$pid" -d 2 --off-cpu --archive run.gz -o sleep.folded
    grep -v 'waiting for a CPU' sleep.folded >asleep.folded
    has_python_shares asleep.folded
    grep -q '^python3;<module> (检测.py:46);join (threading.py' sleep.folded

    flame run.gz -o again.folded
    diff sleep.folded again.folded
    flame run.gz -o out.pb
    grep -qa "$BATS_FILE_TMPDIR/检测.py" out.pb

    kill "$pid"
    start target.log $DEBIAN "$PROGRAMS/shares.py" spin 600
    "$BPUTRACED" top --functions -p "$pid" -n 1 --json |
        jq -e '.functions[0] | (.name | test("^spend \\(shares.py:2[01]\\)$")) and .file == "shares.py"'
}

@test "threads whose binding keeps the GIL get the reason gil" {
    for backend in ringbuf agent; do
        tasks holding --backend $backend
        jq -e '.findings[0] | (.reasons | index("gil")) and (.text | contains("ore threads do not help"))' report.json
        jq -e '(map(select(.name == "thread_name" and (.args.name | test("^infer"))).tid) | unique) as $threads |
            map(select(.name == "Waiting for the GIL" and .args.holder_asleep).args.holder) |
            length > 10 and all(IN($threads[]))' trace.json
    done
    tasks feeder
    jq -e '.findings[0] | (.reasons | index("gil")) and (.text | contains("thread infer0"))' report.json
}

@test "a thread for each task: its function is named, and the GIL is not blamed" {
    tasks thread_for_each_task
    jq -e '.findings[0].reasons | index("gil") | not' report.json
    # Each sending has one sum for a place, whichever threads were there.
    jq -e 'map(select(.cat == "sample" and .name == "running" and .tid == 0 and (.args.stack // "" | contains("compute ("))) |
        [.ts, .args.stack, .args.call]) | length > 0 and length == (unique | length)' trace.json
    grep -q 'Thread-N (infer)' trace.json
    run -1 grep 'Thread-[2-4][0-9]' trace.json
}

@test "the first task is seen after a late import, and in forked and spawned workers" {
    for backend in ringbuf agent; do
        tasks workers --backend $backend
        jq -e '[.models[].tasks] | add == 20' report.json
    done

    # Uprobes are placed ahead if the script names the library. If nothing does, the agent is chosen.
    mkdir app
    for path in "'$BINDING'" "'${BINDING//\//|}'.replace('|', chr(47))"; do
        printf 'import ctypes\nforward = ctypes.PyDLL(%s).forward\nfor i in range(5): forward(i)\n' "$path" >app/app.py
        "$BPUTRACED" -o trace.json -- $DEBIAN app/app.py 2>>app.log
        holds 'length == 5'
    done
    [[ $(grep -o 'back end [a-z]*' app.log | paste -sd,) == 'back end ringbuf,back end agent' ]]

    # A script's first line says that it is Python. Behind `env -i`, the agent would see nothing at all.
    { echo "#!$DEBIAN" && cat app/app.py; } >app/run
    chmod +x app/run
    "$BPUTRACED" -o trace.json -- app/run
    holds 'length == 5'
    run "$BPUTRACED" -o trace.json -- env -i $DEBIAN app/app.py
    [[ $output == *"back end ringbuf"* ]]
}

@test "flame and stat take --backend" {
    local app=("$DEBIAN" "$PROGRAMS/tasks.py" holding "$BINDING")

    run -0 flame --backend agent --during between -o out.folded -- "${app[@]}"
    [[ $output == *"back end agent"* ]]
    between 50 "$(share out.folded ';compute \(tasks.py:')" 100
    "$BPUTRACED" stat --backend agent --json -- $DEBIAN "$PROGRAMS/tasks.py" late "$BINDING" 2>stat.log |
        jq -e '.tasks == 5'
    grep -q 'back end agent' stat.log
    run -2 "$BPUTRACED" stat --backend ringbuf --inject -p 1
}

@test "the recorder names the Python function of a stall" {
    "$BPUTRACED" --out-dir incidents --socket "$PWD/control" -- $DEBIAN "$PROGRAMS/tasks.py" stall "$BINDING"
    grep -q 'save_result (tasks.py:[0-9]*)' incidents/*.json
}
