#!/usr/bin/env bats
# A new timed library call takes one row in one file. docs/development.md walks through the same steps.
# shellcheck disable=SC2154 # the helpers set pid
load service
load profiling

ROW='TIMED_CALL("libsmooth", "smooth"),'

# Builds what `make` would after that change: the file itself, and the embedded agent, which needs the rows from a
# program's first call on. The other objects are those of $BPUTRACED.
setup_file() {
    local build out=$BATS_FILE_TMPDIR sanitize=
    build=$(dirname "$BPUTRACED")
    [[ $build != */address-undefined ]] || sanitize=address,undefined

    build_targets smoothing
    sed "/^static const struct probe_row rows\[\] = {$/a $ROW" "$REPOSITORY/user/sources/functions/functions.c" \
        >"$out/functions.c"
    grep -qF "$ROW" "$out/functions.c"
    MAKEFLAGS='' make -s -C "$REPOSITORY" -f Makefile -f - BUILD="$build" SANITIZE="$sanitize" OUT="$out" \
        AGENT_TABLE="$out/agent_table.bin" AGENT_LIBRARY="$out/libbputraced-agent.so" with-row <<'EOF'
TABLE_SOURCES := $(TABLE_SOURCES:user/sources/functions/functions.c=$(OUT)/functions.c)
KEPT = $(filter-out %/sources/functions/functions.o %/capture/agent/image.o,$(OBJECTS))
with-row: $(AGENT_LIBRARY)
	$(COMPILE) -c $(OUT)/functions.c -o $(OUT)/functions.o
	$(COMPILE) -Wa,-I$(OUT) -c user/capture/agent/image.c -o $(OUT)/image.o
	$(LINK) $(OUT)/*.o $(BUILD)/user/app/main.o $(KEPT) $(LINK_LIBRARIES) -o $(OUT)/bputraced
EOF
}

setup() {
    need_root
    cd "$BATS_TEST_TMPDIR" || return
    cp "$TARGETS"/* .
    UNCHANGED=$BPUTRACED
    BPUTRACED=$BATS_FILE_TMPDIR/bputraced
}

# has_each_call TRACE: the calls and the tasks take turns, and the report sums the calls up.
has_each_call() {
    jq -e '[.[] | select(.cat == "stage" or .cat == "task")] | sort_by(.ts) | map(.name) ==
        [range(20) | "smooth", "inner"]' "$1"
    jq -e 'all(.[] | select(.cat == "stage"); .dur >= 2000)' "$1"
    "$BPUTRACED" report "$1" --json | jq -e '.probes | length == 1 and all(.name == "smooth" and .count == 20 and .p50 >= 1990)'
    "$BPUTRACED" report "$1" | grep -E '^smooth +20 '
}

# launch BACKEND
launch() {
    run -0 "$BPUTRACED" --backend "$1" -o trace.json -- ./smoothing
    [[ $output == *"sum 210"* ]]
    has_each_call trace.json
}

# record_late BACKEND OPTION...: a flight recorder attaches to the running program.
record_late() {
    start_robot
    start_on_robot app.log ./smoothing wait
    local app_pid=$robot_pid
    await_line app.log '^ready'
    start_service --backend "$@" --pid "$app_pid" --out-dir traces --silent off
    on_robot kill -USR1 "$app_pid"
    await_line app.log '^sum 210$'
    eventually status_is '.tasks == 20'
    has_each_call "$(on_robot "$BPUTRACED" dump)"
    stop_service
}

@test "without the row, the call is not timed" {
    "$UNCHANGED" -o trace.json -- ./smoothing
    [[ $(count '.cat == "task"') == 20 && $(count '.cat == "stage"') == 0 ]]
}

@test "ringbuf: each call is in the trace and the report" {
    launch ringbuf
}

@test "perfbuf: each call is in the trace and the report" {
    launch perfbuf
}

@test "agent: each call is in the trace and the report" {
    launch agent
}

@test "ringbuf: each call is in a recorder's trace" {
    record_late ringbuf
}

@test "perfbuf: each call is in a recorder's trace" {
    record_late perfbuf
}

@test "agent: each call is in a recorder's trace" {
    record_late agent --inject
}

@test "a program that makes only such calls is not said to have the BPU runtime" {
    gcc -x c - -L. -lsmooth -Wl,-rpath,"$PWD" -o alone <<<'double smooth(double, double);
        int main(void) { for (int i = 0; i < 100; i++) smooth(0, i); }'
    run "$BPUTRACED" -o trace.json -- ./alone
    [[ $output == *"no task was seen"* && $output != *"has the BPU runtime"* ]]
}
