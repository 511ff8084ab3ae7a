#!/usr/bin/env bats
# The idle service, in a guest, since no other program may start meanwhile.
load lib

@test "arm64: an idle service wakes less than once a second, but at once for a new program" {
    cd "$BATS_TEST_TMPDIR"
    mkdir tree
    cp -r "$REPOSITORY"/build/arm64/{bputraced,sim/ucp} tree
    cat >tree/script <<'END'
mkdir -p /t/out /run
cd /t/out
/t/bputraced --all --out-dir /tmp/traces 2>service.log &
service=$!
until grep -q waiting service.log; do sleep 0.1; done
sleep 5
grep ^voluntary /proc/$service/status >waits
sleep 20
grep ^voluntary /proc/$service/status >>waits
# Each copy needs new probes. The pauses differ, so that a timer cannot be in time for all three.
for pause in 5.1 5.9 6.7; do
    cp -r /t/ucp /tmp/$pause
    sleep $pause
    /tmp/$pause/app --delay 700ms --tasks 5 >/dev/null
    sleep 0.5
    /t/bputraced status --json >>status.json
done
kill $service
wait
END
    ICOUNT=1 "$REPOSITORY/tests/vm/run" 6.1 tree tree/script
    cat tree/out/{service.log,waits}
    awk '{ waits = $2 - waits } END { exit !(NR == 2 && waits < 20) }' tree/out/waits
    jq -se 'map(.tasks) == [5, 10, 15]' tree/out/status.json
    (($(grep -c 'tracing process' tree/out/service.log) == 3))
}
