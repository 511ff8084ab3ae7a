# What the tests that trace the simulator share. BACKEND chooses the back end of `trace` and `attach`.
# shellcheck disable=SC2034 # the tests use these

bats_require_minimum_version 1.5.0

REPOSITORY=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
BPUTRACED=${BPUTRACED:-$REPOSITORY/build/bputraced}
BACKEND=${BACKEND:-ringbuf}
VIEWERS=$REPOSITORY/tests/viewers
PATIENCE_S=60
started=()

need_root() {
    [[ $EUID == 0 ]] || skip "uprobes need root"
}

# Each test gets its own copy of the simulator, since uprobes bind to a file.
enter_test_folder() {
    cd "$BATS_TEST_TMPDIR" || return
    cp -r "$REPOSITORY"/build/sim/{dnn1,ucp,ucp-later} .
}

end_started() {
    local pid
    for pid in "${started[@]}"; do
        { kill -KILL "$pid" && wait "$pid"; } 2>/dev/null || true
    done
    [[ ${BATS_TEST_COMPLETED:-} ]] || tail -n 40 ./*.log 2>/dev/null || true
}

# A file may define its own instead of these two.
setup() {
    need_root
    enter_test_folder
}

teardown() {
    end_started
}

# eventually COMMAND...
eventually() {
    local deadline=$((SECONDS + PATIENCE_S))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "gave up waiting for: $*" && return 1; }
        sleep 0.02
    done
}

# await_line FILE PATTERN
await_line() {
    eventually grep -qsE -- "$2" "$1"
}

# start LOG COMMAND...: in the background; sets `pid`.
start() {
    local log=$1
    shift
    : >"$log"
    "$@" >>"$log" 2>&1 3>&- &
    pid=$!
    started+=("$pid")
}

# start_app GENERATION OPTION...: the simulator, with its models loaded; sets `app`.
start_app() {
    local generation=$1
    shift
    # Other tests run beside this one, and the truth is checked to the microsecond.
    start app.log nice -n -15 "./$generation/app" --truth app.truth "$@"
    app=$pid
    await_line app.log '^(ready|started)'
}

# start_tracer OPTION...: until it is live; sets `tracer`.
start_tracer() {
    start tracer.log "$BPUTRACED" "$@"
    tracer=$pid
    eventually tracer_has_spoken
    grep -qE '^bputraced: (tracing|waiting)' tracer.log
}

tracer_has_spoken() {
    grep -qsE '^bputraced: (tracing|waiting)' tracer.log || ! kill -0 "$tracer" 2>/dev/null
}

# attach OPTION...: to `app`, into trace.json.
# shellcheck disable=SC2120
attach() {
    local means=(--backend "$BACKEND")
    [[ $BACKEND != agent ]] || means+=(--inject)
    start_tracer "${means[@]}" --pid "$app" -o trace.json "$@"
}

# trace_late GENERATION OPTION...: attaches once the models are loaded, and sees every task to the end.
trace_late() {
    start_app "$@" --wait --linger 100ms
    attach
    kill -USR1 "$app"
    wait "$app"
    wait "$tracer"
}

# trace GENERATION OPTION...: from the program's start.
trace() {
    local generation=$1
    shift
    "$BPUTRACED" --backend "$BACKEND" -o trace.json -- "./$generation/app" --truth app.truth "$@" >tracer.log 2>&1
}

# is_true [OPTION...]: checks trace.json against what the simulator recorded.
is_true() {
    "$REPOSITORY/tests/e2e/truth.py" trace.json app.truth --json "$@"
}

# view SCRIPT ARGUMENT...: one of tests/viewers, which may lack what it needs.
view() {
    local status=0
    "$VIEWERS/$1" "${@:2}" || status=$?
    [[ $status != 77 ]] || skip "needs Node.js, Chromium and micromamba"
    return "$status"
}

# jq, with the definitions in ./.jq. With -e as the first option there must be a result, and none may be false
# or null. By itself, jq looks only at the last result, and jq 1.6 passes on empty input.
jq() {
    local results
    results=$(HOME=$REPOSITORY/tests/e2e command jq "$@") || return
    [[ -z $results ]] || printf '%s\n' "$results"
    [[ ! $1 =~ ^-[a-z]*e ]] || { [[ $results ]] && ! grep -qxE 'false|null' <<<"$results"; }
}

# count FILTER [TRACE]: of the events that a jq filter selects.
count() {
    jq "[.[] | select($1)] | length" "${2:-trace.json}"
}

# holds FILTER [TRACE]: a jq filter over the array of tasks must give true.
holds() {
    jq -e "[.[] | select(.cat == \"task\")] | $1" "${2:-trace.json}" >/dev/null ||
        { echo "does not hold: $1" && return 1; }
}

# Runs a command ahead of other work. Where the kernel groups processes by session, nice alone is not enough.
# shellcheck disable=SC2016,SC2034 # for that shell; the tests use it
URGENT=(setsid -w sh -c '{ echo -15 >/proc/self/autogroup; } 2>/dev/null; exec nice -n -15 "$@"' sh)
