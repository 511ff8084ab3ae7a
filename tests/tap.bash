# Turns what a test program did into TAP lines that can be counted.

# run_tap LOG COMMAND...: LOG gets a "not ok" if the command fails, runs no test, or stops short of its plan.
run_tap() {
    local log=$1 status=0 planned ran
    "${@:2}" >"$log" 2>&1 </dev/null || status=$?
    planned=$(awk -F. '/^1\.\.[0-9]+$/ { sum += $3 } END { print sum + 0 }' "$log")
    ran=$(grep -acE '^(not )?ok' "$log" || true)
    if ! grep -aq '^not ok' "$log" && ((status != 0 || ran == 0 || ran != planned)); then
        printf '\nnot ok %s: status %d after %d of %d tests\n' "${*:2}" "$status" "$ran" "$planned" >>"$log"
    fi
}

# as_one_test COMMAND...: for a program that tells only by its status.
as_one_test() {
    echo 1..1
    "$@" && echo "ok $*"
}
