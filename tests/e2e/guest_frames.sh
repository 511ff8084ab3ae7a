#!/bin/sh
# The guest's half of guest_frames.bats. Each run leaves a folder in /t/out.
set -eu

await() {
    until grep -qs "$2" "$1"; do sleep 0.05; done
}

by_launch() {
    /t/bputraced -o trace.json -- "$@" >app.log 2>tracer.log
}

by_attach() {
    "$@" --wait >app.log 2>&1 &
    app=$!
    await app.log ^ready
    /t/bputraced --pid "$app" --inject -o trace.json >tracer.log 2>&1 &
    await tracer.log '^bputraced: [^-]'
    kill -USR1 "$app"
    wait
}

# run_load LOAD GENERATION BOARD
run_load() {
    for way in launch attach; do
        mkdir -p "/t/out/$1-$way"
        cd "/t/out/$1-$way"
        "by_$way" "/t/$2/pipeline" --load "$1" --board "$3" --frames 36 --first-id 65520 --truth app.truth || true
    done
}

run_load loop dnn1 x5-2024
run_load behind dnn1 x3
run_load queue dnn1 x5
run_load marks ucp v4l2
run_load two-cameras ucp s100
