#!/usr/bin/env bats
# Runs the script examples of docs/capture.md as they stand.
# shellcheck disable=SC2154 # service.bash and `run` set these
load service

setup() {
    need_root
    enter_test_folder
    start_robot
    mkdir bin
    ln -s "$BPUTRACED" bin/bputraced
    # We are root already, and the real sudo would reset the PATH.
    write_script bin/sudo 'exec "$@"'
    PATH=$PWD/bin:$PATH
    cp ucp/app ucp/detector
}

teardown() {
    end_started
}

write_script() {
    printf '#!/bin/sh\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# example HEADING
example() {
    sed -n "/^### $1/,/^\`\`\`$/p" "$REPOSITORY/docs/capture.md" | sed '1,/^```sh$/d; $d' >example.sh
    [[ -s example.sh ]] && on_robot sh -e example.sh
}

# A real ssh and sshd, joined by a pipe, with keys made for the test.
offer_ssh() {
    [[ -x /usr/sbin/sshd ]] || skip "needs openssh-server"
    ssh-keygen -q -t ed25519 -N '' -f key
    on_robot mkdir /run/sshd
    printf '%s\n' "HostKey $PWD/key" "AuthorizedKeysFile $PWD/key.pub" 'StrictModes no' 'UsePAM yes' \
        "ForceCommand PATH='$PATH' sh -c \"\$SSH_ORIGINAL_COMMAND\"" >sshd.conf
    printf '%s\n' "ProxyCommand /usr/sbin/sshd -i -f $PWD/sshd.conf" "IdentityFile $PWD/key" 'BatchMode yes' \
        "UserKnownHostsFile $PWD/known" >ssh.conf
    echo "robot $(<key.pub)" >known
    write_script bin/ssh "exec /usr/bin/ssh -F $PWD/ssh.conf \"\$@\""
}

start_detector() {
    start_on_robot app.log ucp/detector --model yolo=bpu:2ms --rate 50
    await_line app.log '^ready'
}

@test "over ssh to a laptop" {
    offer_ssh
    start_detector
    example 'From a robot'
    "$BPUTRACED" report detector.json.gz --json | jq -e '.models | any(.name == "yolo" and .tasks > 20)'
}

@test "a dump over ssh" {
    offer_ssh
    start_detector
    start_service --all --out-dir traces
    eventually status_is '.tasks > 20'
    example 'What the service saw'
    holds 'length > 20' just-now.json
}

@test "around a benchmark" {
    write_script benchmark 'exec ucp/app --model yolo=bpu:1ms --tasks 200 --delay 1'
    run -0 example 'Around a benchmark'
    [[ $output == *"yolo: 200 tasks, p99 "[0-9]* ]]
    grep -qx 'bputraced_tasks_total{model="yolo"} 200' run.prom
}

@test "while a test drives a running program" {
    start_detector
    write_script run-test 'sleep 1'
    example 'While a test'
    holds 'length > 5' test.json
}

@test "as a gate in CI" {
    benchmark() { write_script benchmark "exec ucp/app --tasks 30 $*"; }
    # Libraries beside the command are probed before it starts.
    ln -s ucp/lib*.so* .
    benchmark --model yolo=bpu:20ms
    on_robot "$BPUTRACED" -o baseline.json -- ./benchmark
    benchmark --model yolo=bpu:2ms
    run -0 example 'As a gate'
    benchmark --model yolo=bpu:2ms --plant error@7
    run -1 example 'As a gate'
    benchmark --model yolo=bpu:60ms
    run -1 example 'As a gate'
    [[ $output == *"yolo: its median latency grew"* ]]
}
