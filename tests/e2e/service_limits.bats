#!/usr/bin/env bats
# The recorder on a small disk, and with less memory.
# shellcheck disable=SC2154 # lib sets tracer
load lib

# start_recorder DISK_SIZE OPTION...: sets `disk`, the path to its own small disk.
start_recorder() {
    mkdir small
    # shellcheck disable=SC2016 # for that shell
    start tracer.log unshare --mount sh -c 'mount -t tmpfs -o "size=$0" none small && exec "$@"' "$1" \
        "$BPUTRACED" --continuous --out-dir small --socket socket --before 100ms --after 10ms "${@:2}" -- \
        ./ucp/app --model z=bpu:100us,cpu:0 --rate 1000
    tracer=$pid disk=/proc/$pid/root$PWD/small
    await_line tracer.log '^ready'
    eventually parts_reach 1
    incident=$disk/$(basename "$("$BPUTRACED" dump --socket socket)")
}

parts_reach() {
    (($(find "$disk" -name '*-part.json' -printf '%f\n' | sort | tail -1 | cut -d- -f2 | sed 's/^0*//') + 0 >= $1))
}

teardown() {
    [[ -z ${tracer:-} ]] || { kill "$tracer" && wait "$tracer"; } || true
    end_started
}

@test "on a tight disk, parts are deleted and the incident stays" {
    start_recorder 3M
    eventually parts_reach 6
    [[ -s $incident && $(find "$disk" -name 'bpu-000001-*') == "" ]]
    run ! grep 'cannot write' tracer.log
}

@test "with no room for a part, the incident stays" {
    start_recorder 3M --min-free 1900K
    incident=$disk/bpu-000000-20200101T000000-slow.json
    head -c 600K /dev/zero >"$incident"
    await_line tracer.log 'cannot write traces'
    sleep 1.5 # it looks at the disk again each second
    [[ -s $incident ]]
}

@test "a reload to less memory frees it" {
    resident_mb() { awk '/^RssAnon/ { print int($2 / 1024) }' "/proc/$tracer/status"; }
    # ASan's allocator keeps what is freed.
    BPUTRACED=$REPOSITORY/build/bputraced
    printf 'out-dir = traces\nsocket = socket\nmemory = 64M\n' >conf
    start_tracer --config conf -- sleep 60
    before=$(resident_mb)
    sed -i s/64M/4M/ conf
    "$BPUTRACED" reload --socket socket
    ((before - $(resident_mb) >= 55))
}
