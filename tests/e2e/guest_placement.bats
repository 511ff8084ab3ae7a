#!/usr/bin/env bats
# Where probes go in arm64 code, held against objdump. The planner reads arm64 files on any machine.
# It boots nothing, but runs with the guests, whose build of the simulator it needs.
bats_require_minimum_version 1.5.0

SIMULATED='^(adrp?|b|bl|b\.[a-z]+|cbn?z|tbn?z|br|blr|ret) '

setup() {
    repository=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
    BPUTRACED=${BPUTRACED:-$repository/build/bputraced}
    cd "$BATS_TEST_TMPDIR" || return
}

# probes LIBRARY: each probe's offset, in hex, and whether it is said to be simulated or stepped.
probes() {
    "$BPUTRACED" doctor --probes "$1" | awk '$1 ~ /^0x/ { sub(/^0x0*/, "", $1); print $1, $3 }'
}

# listing LIBRARY: each instruction's address, which in these files is its offset, and its text.
listing() {
    aarch64-linux-gnu-objdump -d --no-show-raw-insn "$1" | awk '$1 ~ /^[0-9a-f]+:$/ { sub(/:/, "", $1); print $0 " " }'
}

# Prints what is wrong with any probe. One may be stepped only if the code stores outside its stack before
# the next simulated instruction: that could change what the probe reads, or let another thread go first.
# Or if the code replaces its first argument, a pointer, with a member, and has made no copy: it is then gone.
judge() {
    SIMULATED=$SIMULATED awk '
        NR == FNR { claim[$1] = $2; next }
        { address = $1; text = substr($0, length($1) + 2); simulated = text ~ ENVIRON["SIMULATED"] }
        address in claim {
            seen++
            if (text ~ /^(ldr|ldrsw|prfm) / && text !~ /\[/) print "on a literal load:", $0
            if (simulated != (claim[address] == "simulated")) print "not " claim[address] ":", $0
            if (!simulated) { stepped = address; copied = 0 }
        }
        text ~ /^(mov [a-z0-9]+, x0 |st[a-z]* ([a-z0-9]+, )?x0,)/ { copied = 1 }
        text ~ /^ldr x0, \[x0[],]/ && !copied { stepped = "" }
        text ~ /^st/ && text !~ /\[(sp|x29)/ { stepped = "" }
        simulated && stepped { print stepped, "could move to", $0; stepped = "" }
        END { if (seen != length(claim)) print "a probe is on no instruction" }' "$@"
}

@test "arm64: probes take the first simulated instruction that serves, and never a literal load" {
    aarch64-linux-gnu-gcc -shared -nostdlib "$BATS_TEST_DIRNAME/guest_placement.S" -o libdnn.so
    aarch64-linux-gnu-nm libdnn.so | awk '$3 ~ /^probe_/ { sub(/^0*/, "", $1); print $1 }' | sort >wanted
    probes libdnn.so | cut -d' ' -f1 | sort | diff wanted -
    run -0 "$BPUTRACED" doctor libdnn.so
    [[ $output == *"no place found for hbDNNRoiInfer"* ]]
}

@test "arm64: no probe in the simulator is stepped where a simulated one would serve" {
    local library
    for library in "$repository"/build/arm64/sim/{dnn1/lib{dnn,hbrt,cnn_intf,plugin},ucp*/lib{dnn,hbucp,bpu}}*; do
        echo "$library"
        probes "$library" >claims
        [ -s claims ]
        listing "$library" | judge claims - >faults
        diff /dev/null faults
    done
}
