#!/usr/bin/env bats
# shellcheck disable=SC2154 # service.bash sets these
load service

setup() {
    need_root
    enter_test_folder
    start_robot
}

teardown() {
    end_started
}

status_has_place() {
    on_robot "$BPUTRACED" status --socket "/run/$1" | grep -q '^Latest .*; thread stalls '
}

# has_each_stall BACKEND: app.log has a line "FUNCTION MILLISECONDS" for each stall.
has_each_stall() {
    local function length incident
    local -A places=([save_log]='was in write, called by save_log' [sort_boxes]='(ran on|mostly waited for) a CPU in sort_boxes'
        [update_map]='was in futex, called by update_map')
    # A loaded machine adds stalls of its own, so the planted ones are those in their functions.
    grep -E 'incident: .*(save_log|sort_boxes|update_map)' "$1.log" >planted
    [[ $(wc -l <planted) == 20 ]]
    while read -r function length && read -r incident <&4; do
        [[ $incident =~ thread\ stalls\ ${places[$function]} ]]
        [[ $incident =~ (no task for|code after detector took)\ ([0-9.]+)\ ms ]]
        jq -en "${BASH_REMATCH[2]} / $length | . > 0.9 and . < 1.2"
        grep -qF "$function" "${incident##* }"
    done <app.log 4<planted
    incident=$(head -n 1 planted)
    "$BPUTRACED" report --json "${incident##* }" | jq -e '.incidents | any(.where // "" | test("in write, called by save_log"))'
}

@test "the installed configuration catches 20 of 20 stalls, with their lengths and places" {
    local backend services=()
    g++ -std=c++17 -O2 -Wall -Wextra -Werror -pthread "$REPOSITORY/tests/targets/stalls.cpp" -o stalls \
        -Ldnn1 -Wl,-rpath,\$ORIGIN/dnn1 -ldnn -lsimboard
    on_robot mkdir /run/bputraced
    for backend in ringbuf agent; do
        start_on_robot "$backend.log" "${URGENT[@]}" "$BPUTRACED" --config "$REPOSITORY/systemd/bputraced.conf" \
            --backend "$backend" --out-dir "$backend" --socket "/run/$backend" --metrics "/run/$backend.prom"
        services+=("$pid:$robot_pid")
        await_line "$backend.log" '^bputraced: (tracing|waiting)'
    done
    on_robot "${URGENT[@]}" env LD_PRELOAD="$REPOSITORY/build/libbputraced-agent.so" ./stalls 20 40 >app.log
    for backend in ringbuf agent; do
        eventually status_has_place "$backend"
    done
    for service in "${services[@]}"; do
        on_robot kill "${service#*:}"
        wait "${service%:*}"
    done
    cat app.log ringbuf.log agent.log
    for backend in ringbuf agent; do
        has_each_stall "$backend"
    done
}

@test "a model whose thread waits for work, while other models run, has no gap" {
    local shape
    g++ -std=c++17 -O1 -pthread "$REPOSITORY/tests/targets/loops.cpp" -o loops -Ldnn1 -Wl,-rpath,\$ORIGIN/dnn1 -ldnn -lsimboard
    for shape in idle stalled; do
        on_robot "${URGENT[@]}" "$BPUTRACED" --out-dir traces --socket off -- ./loops "$shape-classifier" >"$shape.log" 2>&1
    done
    cat idle.log stalled.log
    grep -E 'incident: classifier .* was in clock_nanosleep' stalled.log
    # On a loaded machine we may see no place, or a stall of the other thread too.
    run -1 grep -E 'incident: classifier .*cause: gap; thread loops was in futex[^(]*\([^)]*\); ' idle.log
}

@test "a camera's late frame has the cause frame, and its trace ends with whole frames" {
    on_robot "${URGENT[@]}" "$BPUTRACED" --out-dir traces --after 200ms --socket off -- \
        dnn1/pipeline --load loop --frames 100 --late 55:300ms >service.log 2>&1
    cat service.log
    local file
    file=$(grep -m1 'postprocess' service.log | grep -o '[^ ]*$')
    "$BPUTRACED" report --json "$file" | jq -e '.incidents | any(.cause == "frame" and (.where // "" | test("postprocess")))'
    # Each task has the call that got its frame. The last call may lack its task.
    jq -e '(map(select(.cat == "task").ts) | sort | .[-2]) as $task
        | any(.cat == "stage" and (.name | test("getframe")) and .ts + .dur > $task)' "$file"
}

@test "each part of a continuous recording has the stages of its tasks, and no stage is in two" {
    on_robot "${URGENT[@]}" "$BPUTRACED" --out-dir traces --continuous --rotate-time 700ms --socket off -- \
        dnn1/pipeline --load loop --frames 60
    jq -es 'def gets: map(select(.cat == "stage" and (.name | test("getframe"))).ts);
        length > 2 and all((gets | length) - (map(select(.cat == "task")) | length) | fabs <= 1)
        and (add | gets | length == (unique | length))' traces/*-part.json
}
