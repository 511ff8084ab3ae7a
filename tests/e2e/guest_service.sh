#!/bin/sh
# Runs under systemd in the guest, with the package's files in place. Each step that holds leaves a file
# in /t/out, for guest_service.bats.
set -e
trap 'journalctl -o cat -u bputraced >/t/out/journal; cp /var/lib/bputraced/traces/* /t/out' EXIT

uptime_s() { cut -d. -f1 /proc/uptime; }
eventually() {
    deadline=$(($(uptime_s) + 120))
    until "$@"; do
        [ "$(uptime_s)" -lt "$deadline" ] || { echo "gave up waiting for: $*" && return 1; }
        sleep 1
    done
}
said() { journalctl -o cat -u bputraced | grep -q -- "$1"; }
status_has() { bputraced status --json 2>/dev/null | grep -q -- "$1"; }
property() { systemctl show -P "$1" bputraced; }
is_new() { [ "$(property ActiveState)" = active ] && [ "$(property MainPID)" != "$1" ]; }

# run_app NAME OPTION...: as another user, from a folder that only it may enter. Its tasks start once it is traced.
run_app() {
    model=$1
    shift
    start-stop-daemon -S -c nobody -n "$model" -a /home/robot/ucp/app -- \
        --model "$model=bpu:2ms,Softmax:1ms" --wait "$@" >"/tmp/$model.log" &
    app=$!
    eventually grep -qs ready "/tmp/$model.log"
    eventually said "tracing process $app "
    kill -USR1 "$app"
}

reconfigure() {
    printf '%s\n' '[bputraced]' "$@" >>/etc/bputraced.conf
}

# note_probes NAME: once the survivor is traced, the back end and the probes that went through tracefs.
note_probes() {
    eventually status_has '"survivor", "tasks": [1-9]'
    bputraced status --json >"/t/out/$1.json"
    cat /tmp/tracefs/uprobe_events >"/t/out/$1.probes"
}

# Our own view of tracefs, which the service does not look for.
mkdir /tmp/tracefs
mount -t tracefs tracefs /tmp/tracefs

mkdir -p /home/robot
mv /t/ucp /home/robot
chown -R nobody /home/robot
chmod 700 /home/robot
reconfigure 'slow = off' 'silent = off'
# systemd 245.4 lacks these in its list of system calls.
mkdir /etc/systemd/system/bputraced.service.d
printf '%s\n' '[Service]' 'SystemCallFilter=~faccessat2 close_range openat2 epoll_pwait2 rseq' \
    >/etc/systemd/system/bputraced.service.d/245.conf
systemctl enable --now bputraced
systemctl show -p MemoryMax -p Nice bputraced >/t/out/limits
cat /sys/fs/cgroup/cgroup.controllers >/t/out/controllers-offered
cat /sys/fs/cgroup/cgroup.subtree_control >/t/out/controllers-on
bputraced status --json >/t/out/started.json
grep -E '^(CapBnd|Seccomp|NoNewPrivs):' "/proc/$(property MainPID)/status" >/t/out/sandbox

run_app failing --tasks 20 --plant error@10
eventually said 'incident: failing #10 .*trace: '
cp /run/bputraced/bputraced.prom /t/out
stat -c %a /var/lib/bputraced /var/lib/bputraced/traces/* /run/bputraced/control >/t/out/modes

first=$(property MainPID)
fed=$(property WatchdogTimestampMonotonic)
run_app steady --tasks 60 --rate 20
reconfigure '[model slowed]' 'slow = 1s'
systemctl reload bputraced
eventually status_has '"steady", "tasks": 60,'
cp /etc/bputraced.conf /tmp/good.conf
reconfigure 'slow = quick'
systemctl reload bputraced || wc -l </etc/bputraced.conf >/t/out/refused-line
cp /tmp/good.conf /etc/bputraced.conf
run_app slowed --tasks 10 --plant slow-segment@5:1300ms
eventually said 'incident: slowed #5 .*trace: '
[ "$(property MainPID)" = "$first" ] && bputraced status --json >/t/out/reloaded.json

date -s '2001-02-03 04:05:06' >/dev/null
eventually said 'wall clock stepped'
bputraced dump >/t/out/stepped

was_fed() { [ "$(property WatchdogTimestampMonotonic)" != "$fed" ]; }
eventually was_fed

run_app survivor --rate 10
survivor=$app
note_probes normal

# As on an RDK X3, from here on tracefs is the only way to attach.
pmus=/sys/bus/event_source/devices
mkdir /tmp/pmus
cp -d "$pmus"/* /tmp/pmus
rm /tmp/pmus/uprobe
mount -o bind /tmp/pmus "$pmus"
reconfigure 'backend = perfbuf'
systemctl kill -s KILL bputraced
eventually is_new "$first"
note_probes perfbuf
bputraced dump >/t/out/restarted

systemctl stop bputraced sys-kernel-tracing.mount sys-kernel-debug.mount
systemctl start bputraced
note_probes unmounted

systemctl stop bputraced sys-kernel-tracing.mount
systemctl mask sys-kernel-tracing.mount
systemctl start sys-kernel-debug.mount
cp /proc/mounts /t/out/debugfs.mounts
systemctl start bputraced
note_probes debugfs

systemctl stop bputraced
umount -l /sys/kernel/debug
reconfigure 'backend = auto'
systemctl start bputraced
bputraced status --json >/t/out/unreachable.json

umount "$pmus"
systemctl restart bputraced
note_probes pmu

reconfigure 'backend = agent' 'inject = yes'
systemctl restart bputraced
eventually status_has '"survivor", "tasks": [1-9]'
kill "$survivor"
wait "$survivor"
LD_PRELOAD=libbputraced-agent.so run_app preloaded --tasks 10
eventually status_has '"preloaded", "tasks": 10,'
bputraced status --json >/t/out/agent.json

systemctl stop bputraced
systemctl show -p Result -p ExecMainStatus -p ActiveState bputraced >/t/out/stopped
cat /tmp/tracefs/uprobe_events >/t/out/probes-left
