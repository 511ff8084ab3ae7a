# shellcheck shell=dash
# What guest_rights.bats runs in each guest: the tracer as an ordinary user.
set -eu
cd /t/out

# As on Linux 4.14, the kernel shows no uprobe PMU, and lets users make BPF maps.
pmus=/sys/bus/event_source/devices
mkdir /tmp/pmus
cp -d "$pmus"/* /tmp/pmus
rm -f /tmp/pmus/uprobe
mount -o bind /tmp/pmus "$pmus"
echo 0 >/proc/sys/kernel/unprivileged_bpf_disabled

su nobody -c '
    /t/bputraced doctor >doctor.txt
    /t/ucp/app --wait >app.log &
    until grep -qs ready app.log; do sleep 1; done
    /t/bputraced --pid $! -d 1s -o pid.json 2>pid.log
    echo $? >pid.status
    kill -KILL $!
    /t/bputraced -o command.json -- /t/ucp/app --tasks 5 >command.log 2>&1'
