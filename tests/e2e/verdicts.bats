#!/usr/bin/env bats
# The part of `make verdicts` that holds on a busy machine: the main reason, where it rests on the BPU's times.
load lib

@test "programs with a known limit get its reason, on uprobes and on the agent" {
    BPUTRACED=$BPUTRACED "$REPOSITORY/tests/verdicts/run.py" --build "$REPOSITORY/build" --reasons-only --seconds 1.2 \
        starved idle-core throttled hang leak
}
