# What the tests of the agent and of --inject share. They need `make sim agent-targets`.
# shellcheck disable=SC2034,SC2154 # shared with lib.bash and the tests
load lib

BACKEND=agent
AGENT=$REPOSITORY/build/libbputraced-agent.so
TARGETS=$REPOSITORY/build/agent-targets

# start_awkward HABIT: sets `app`. Its standard input is the FIFO `input`.
start_awkward() {
    mkfifo input
    # shellcheck disable=SC2016 # the inner shell expands these
    start app.log sh -c 'exec "$0" "$1" <>input' "$TARGETS/awkward" "$1"
    app=$pid
    await_line app.log '^ready'
}

# awake_seats PID: how many tracers its agent is writing to, read from the header of its channel.
awake_seats() {
    local channel
    channel=$(find "/proc/$1/fd" -lname '/memfd:bputraced-channel*')
    od -An -tu8 -w16 -v -j64 -N64 "$channel" | awk '$2 { awake++ } END { print awake + 0 }'
}

is_asleep() {
    [[ $(awake_seats "$1") == 0 ]]
}

# has_whole_tasks COUNT
has_whole_tasks() {
    holds "map(select(.args.status == \"ok\" and .args.bpu_us)) | length == $1"
}

checksum() {
    grep -o 'ok=[0-9]*\|checksum=.*' "$@"
}

probe_calls() {
    count ".cat == \"probe\" and .name == \"$1\""
}

# The trace has the 10 rounds of tests/agent/caller.cpp.
has_every_signature() {
    for name in floats vectors long_double many struct varargs tail direct; do
        [[ $(probe_calls "sig_$name") == 10 ]] || return
    done
}
