#!/usr/bin/env bats
# The tests' own checks can fail.
load lib
load reporting
load ../tap

setup() {
    cd "$BATS_TEST_TMPDIR" || return
}

@test "no check passes on nothing" {
    echo '[{"cat": "task", "name": "m"}]' >one.json
    echo '[{"cat": "meta"}]' >none.json
    : >empty.json
    holds 'all(.name == "m")' one.json
    run ! holds 'all(.name == "n")' one.json
    run ! holds 'all(.name == "m")' none.json
    run ! holds 'map(select(.name == "n")) | all(.ok)' one.json
    run ! holds 'length == 0' empty.json
    run ! holds 'false, true' one.json
    run ! satisfies true <empty.json
    run ! fits_80_columns <empty.json
}

@test "a test program that fails, says nothing or stops early is a failure" {
    run_tap log printf '1..1\nok 1\n1..2\nok 1\nok 2\n'
    run ! grep '^not ok' log
    for script in true 'echo 1..0' 'echo 1..2; echo ok 1' 'echo 1..1; printf "ok 1"; exit 1' 'kill -KILL $$'; do
        run_tap log sh -c "$script"
        grep '^not ok' log
    done
    run_tap log as_one_test false
    grep '^not ok' log
}
