#!/usr/bin/env bats
# The gates and the page of diff, over logs whose every time is known. They need no root.
# shellcheck disable=SC2154 # bats sets stderr
load lib
load reporting

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    vendor_log ucp --tasks 1000 --jitter 400 --name "${NAME:-net}" >old
}

@test "rare stalls pass --fail-above, and fail the gates on p99 and on incidents" {
    vendor_log ucp --tasks 1000 --jitter 400 --slow-every 60 --slow-by 12000 >new
    run -0 "$BPUTRACED" diff old new --fail-above 10
    run --separate-stderr -1 "$BPUTRACED" diff old new --json --gate p50=+10% --gate p99=+10% --gate incidents=+0
    satisfies '[.gates[].status] == ["passed", "failed", "failed"] and (.failures | length) == 2' <<<"$output"
    [[ $stderr == *"net: its p99 latency went from 2.7 ms to 14."*"(--gate p99=+10%)."* ]]
    run -0 "$BPUTRACED" diff new old --gate p99=+0% --gate rate=-0%
    "$BPUTRACED" diff old new --gate p50=1s | fits_80_columns
}

@test "one file is checked against absolute limits" {
    run -0 "$BPUTRACED" diff old --gate net:p99=3ms --gate rate=300 --gate incidents=0 --gate failed-percent=0
    run -1 "$BPUTRACED" diff old --gate p99=2.5ms
    run -1 "$BPUTRACED" diff old --gate rate=500
    run -1 "$BPUTRACED" diff old --gate frame-cpu=1s
    [[ $output == *"cannot be checked"* ]]
    fails_with 2 'needs two files' diff old --gate p99=+10%
    fails_with 2 'two files' diff old --gate p99=3ms --fail-above 10
    fails_with 2 'needs its unit' diff old --gate p99=3
    fails_with 1 'both an input and the output' diff old old --html old
}

@test "a change within the noise is called so, and a real one is not" {
    vendor_log ucp --tasks 700 --jitter 400 >same
    vendor_log ucp --tasks 1000 --jitter 400 --bpu 2300 >slower
    run -0 "$BPUTRACED" diff old same --gate p50=+1%
    [[ $output == *"within the noise"* && $output == *"closer to its limit than the noise"* ]]
    "$BPUTRACED" diff old slower --json |
        satisfies '.models[0].within_noise | index("cpu_us") and (index("bpu_us") or index("latency_p50_us") | not)'
}

@test "the page of a diff works on a phone, in the dark and by keyboard" {
    NAME='<script>alert(1)</script>' setup
    vendor_log ucp --tasks 1000 --bpu 3000 --name '<script>alert(1)</script>' >new
    run -1 "$BPUTRACED" diff old new --html page.html --gate incidents=0 --gate p99=+10% --gate dropped=0
    run "$VIEWERS/node" "$BATS_TEST_DIRNAME/diff_page.mjs" "$PWD/page.html"
    [[ $status != 77 ]] || skip "needs Node.js and Chromium"
    [[ $status == 0 ]]
}
