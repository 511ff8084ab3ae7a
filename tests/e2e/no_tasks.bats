#!/usr/bin/env bats
# What a capture says when it ends with no task, and --name lists.
# shellcheck disable=SC2154 # lib sets app, pid and tracer
load lib

# start_named NAME: a busy simulator.
start_named() {
    cp dnn1/app "dnn1/$1"
    start "$1.log" "dnn1/$1" --rate 100
    await_line "$1.log" '^ready'
}

# traces_each PID...
traces_each() {
    local one
    for one; do
        await_line trace.json "\"cat\":\"task\".*\"pid\":${one}[,}]"
    done
    kill "$tracer"
    wait "$tracer"
    run ! grep 'no task' tracer.log
}

@test "a failed model load is named, with its error" {
    cat >program.py <<'END'
import ctypes
files = (ctypes.c_char_p * 1)(b"missing.bin")
ctypes.CDLL("dnn1/libdnn.so").hbDNNInitializeFromFiles(ctypes.byref(ctypes.c_void_p()), files, 1)
END
    LD_LIBRARY_PATH=$PWD/dnn1 run -0 "$BPUTRACED" --backend "$BACKEND" -o trace.json -- python3 program.py
    [[ $output =~ "no task was seen: process "[0-9]+" failed to load missing.bin, with "[A-Z_]+\. ]]
}

@test "ctypes after --inject is named" {
    start app.log python3 -uc 'import ctypes, time; ctypes.CDLL("dnn1/libdnn.so"); print("ready"); time.sleep(600)'
    await_line app.log ready
    run -0 "$BPUTRACED" --backend agent --inject --pid "$pid" -d 100ms -o trace.json
    [[ $output == *"process $pid has Python's ctypes loaded"* ]]
    run -0 "$BPUTRACED" --backend ringbuf --pid "$pid" -d 100ms -o trace.json
    [[ $output == *"we saw it start no task"* && $output != *ctypes* ]]
}

@test "a program with no runtime is told from an idle one" {
    run -0 "$BPUTRACED" -o trace.json -- true
    [[ $output == *"no task was seen: we found no BPU runtime in true "* ]]
    start_app dnn1 --wait
    run -0 "$BPUTRACED" --pid "$app" -d 100ms -o trace.json
    [[ $output == *"process $app has the BPU runtime, but we saw it start no task"* ]]
}

@test "top explains an empty run, and no other" {
    start sleep.log sleep 600
    run -0 "$BPUTRACED" top -p "$pid" -n 1 -i 100ms
    [[ $output == *"no task was seen: we found no BPU runtime in process $pid "* ]]
    start_app dnn1 --rate 100
    run -0 "$BPUTRACED" top -p "$app" -n 1 -i 500ms
    [[ $output != *"no task was seen"* ]]
}

@test "a name that matched nothing gets the names that would" {
    unshare --pid --fork true || skip "needs pid namespaces"
    cp dnn1/app dnn1/a_very_long_program_name
    # shellcheck disable=SC2016 # the inner shell expands it
    run -0 unshare --pid --fork --mount-proc bash -c '
        dnn1/a_very_long_program_name --wait >app.log &
        until grep -qs ready app.log; do sleep 0.02; done
        "$0" --name absent -d 100ms -o trace.json' "$BPUTRACED"
    [[ $output == *"no process was named absent"*"a_very_long_pro (pid "* ]]
}

@test "--name takes a list, in the configuration too" {
    start_named "a$$"
    first=$pid
    start_named "b$$_with_a_long_name"
    second=$pid
    start_named "a$$x"
    other=$pid
    start_tracer --name "a$$,b$$_with_a_long_name" -o trace.json
    traces_each "$first" "$second"
    holds "all(.pid != $other)"

    rm trace.json
    echo "name = b$$_with_a_long_name, a$$" >config
    start_tracer --config config -o trace.json
    traces_each "$first" "$second"
}

@test "a name with a comma in it still matches" {
    start_named "c,$$"
    app=$pid
    start_tracer --name "c,$$" -o trace.json
    traces_each "$app"
}
