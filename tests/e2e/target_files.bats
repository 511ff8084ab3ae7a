#!/usr/bin/env bats
# A target's files where they are hard to reach: behind a server that stalls, on overlayfs, in a container.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # lib and bats set variables; inner shells expand their own words
load lib

setup_file() {
    cd "$BATS_FILE_TMPDIR" || return
    cat >spin.c <<'END'
#include <stdio.h>
#include <unistd.h>
static __attribute__((noinline)) void hidden_loop(void) { for (volatile int i = 0; i < 999999; i++); }
int main(void) { puts("ready"); fflush(stdout); for (;; usleep(1000)) hidden_loop(); }
END
    cc -O1 -g spin.c -o with_id
    cc -O1 -g -Wl,--build-id=none spin.c -o no_id
    for program in with_id no_id; do
        objcopy --only-keep-debug $program $program.debug
        strip $program
        objcopy --add-gnu-debuglink=$program.debug $program
    done
}

teardown() {
    rm -f stall.*
    end_started
    for folder in fuse merged layers one two; do
        ! grep -qF " $PWD/$folder " /proc/mounts || umount -lc "$PWD/$folder"
    done
}

# Shows dnn1 at fuse.
mount_fuse() {
    [[ -c /dev/fuse ]] || skip "needs /dev/fuse"
    cc -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 "$REPOSITORY/tests/targets/stalling_fs.c" -o stalling_fs -lfuse3
    mkdir fuse
    start fuse.log ./stalling_fs dnn1 "$PWD/stall" fuse
    eventually test -e fuse/app
}

mount_overlay() {
    mkdir layers merged
    mount -t tmpfs layers layers
    mkdir layers/{upper,work}
    mount -t overlay overlay -o "lowerdir=$PWD/dnn1,upperdir=$PWD/layers/upper,workdir=$PWD/layers/work" merged
}

# ends ARGUMENT...: `run` also waits until nobody holds the output.
ends() {
    run timeout -s KILL "$PATIENCE_S" "$BPUTRACED" "$@" 3>&-
    echo "$output"
    ((status <= 1))
}

@test "a runtime on FUSE is traced and listed" {
    mount_fuse
    trace_late fuse --tasks 20
    holds 'length == 20'
    run -0 "$BPUTRACED" list fuse/libdnn.so hbDNNInfer
}

@test "files that never arrive hang no command" {
    mount_fuse
    start_app fuse --wait
    touch stall.read
    for command in "-d 100ms -o trace.json" "flame -d 100ms -o flame.svg" "top -n 1 -i 100ms" list doctor; do
        # shellcheck disable=SC2086
        ends $command -p "$app"
        [[ $output == *"gave up reading $PWD/fuse/"* && $(grep -c 'gave up' <<<"$output") == 1 ]]
    done
}

@test "a server that stops during a capture hangs neither it nor its exit" {
    mount_fuse
    start_app fuse --rate 100
    attach --probe 'libdnn:hbDNNInfer'
    await_line trace.json '"cat":"task"'
    touch stall.all
    await_line tracer.log 'gave up reading'
    kill "$tracer"
    eventually grep -q trace.json tracer.log
    wait "$tracer"
    holds 'length > 0'
}

@test "a model's page that never arrives hangs neither the tracer nor the program" {
    mount_fuse
    head -c 65536 /dev/zero >dnn1/page
    cat >program.py <<'END'
import ctypes, mmap, os, time
runtime = ctypes.CDLL("dnn1/libdnn.so")
page = mmap.mmap(os.open("fuse/page", os.O_RDONLY), 0, mmap.MAP_PRIVATE)
model = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(page)))
print("ready", flush=True)
while not os.path.exists("stall.read"):
    time.sleep(0.02)
runtime.hbDNNInfer(None, None, None, model, None)
while not os.path.exists("go"):
    time.sleep(0.02)
mmap.mmap(-1, 4096)
print("mapped", flush=True)
time.sleep(600)
END
    start app.log python3 program.py
    app=$pid
    await_line app.log ready
    attach
    touch stall.read
    await_line tracer.log "gave up reading the memory of process $app"
    touch go
    await_line app.log mapped
    kill "$tracer"
    wait "$tracer"
}

@test "a library that overlayfs copied up gets a warning, and what it advises works" {
    mount_overlay
    start_app merged --rate 100
    ends --pid "$app" -d 100ms -o trace.json
    [[ $output != *overlayfs* ]]
    chmod 755 merged/libdnn.so merged/libcnn_intf.so.1
    ends --pid "$app" -d 100ms -o trace.json
    [[ $output == *"do not reach process $app"*overlayfs*"--backend agent --inject"* ]]
    BACKEND=agent attach
    await_line trace.json '"cat":"task"'
}

@test "--probe warns of a program that overlayfs copied up, and sees one that starts afterwards once" {
    mount_overlay
    start_app merged --rate 100 --user-cpu 1ms
    ends --pid "$app" -d 100ms -o trace.json --probe app:preprocess_frame
    [[ $output != *overlayfs* ]]
    chmod 755 merged/app
    ends --pid "$app" -d 100ms -o trace.json --probe app:preprocess_frame
    [[ $output == *"probes on app do not reach process $app, so --probe sees no calls"*overlayfs* ]]
    kill "$app"

    # The shell's process is probed ahead, in the original, and then runs the copy.
    ends -o trace.json --probe merged/libdnn.so:hbDNNReleaseTask -- \
        sh -c 'chmod 755 merged/libdnn.so; exec merged/app --rate 100 --tasks 200'
    [[ $output != *overlayfs* ]]
    calls=$(count '.cat == "probe" and .name == "hbDNNReleaseTask"')
    ((calls > 0 && calls <= 200))
}

@test "a program that starts after a copy-up is traced once" {
    mv dnn1/app "dnn1/up$$"
    mount_overlay
    start_tracer --name "up$$" -o trace.json
    for round in 1 2 3; do
        start app.log "merged/up$$" --wait --tasks 10 --linger 100ms
        await_line app.log ^ready
        await_line tracer.log "tracing process $pid"
        kill -USR1 "$pid"
        wait "$pid"
        chmod "75$round" merged/libdnn.so merged/libcnn_intf.so.1
    done
    kill "$tracer"
    wait "$tracer"
    holds 'length == 30 and all(.args.status == "ok")'
    run ! grep overlayfs tracer.log
}

# start_in_container PROGRAM: it alone sees the folder `private` at /mnt.
start_in_container() {
    cp "$BATS_FILE_TMPDIR/$1" private
    start app.log unshare -m sh -c 'mount --bind private /mnt && exec "/mnt/$0"' "$1"
    app=$pid
    await_line app.log ready
}

# knows_hidden_loop PROGRAM
knows_hidden_loop() {
    run -0 "$BPUTRACED" list -p "$app" hidden_loop
    [[ $output == "$1:hidden_loop" ]]
    "$BPUTRACED" flame -p "$app" -d 500ms -o out.folded
    grep -q ';hidden_loop' out.folded
    attach --probe "$1:hidden_loop"
    await_line trace.json hidden_loop
}

@test "a debug file is found in the target's container, through its absolute links" {
    mkdir -p private/store
    cp "$BATS_FILE_TMPDIR/with_id.debug" private/store
    ln -s /../mnt/store private/.debug
    start_in_container with_id
    knows_hidden_loop with_id
}

@test "a container's link does not lead out of its root" {
    mkdir -p private hidden
    cp "$BATS_FILE_TMPDIR"/with_id private
    cp "$BATS_FILE_TMPDIR"/with_id.debug hidden
    start app.log unshare -m sh -c 'mount --bind private /mnt && mount -t tmpfs none hidden && exec /mnt/with_id'
    await_line app.log ready
    for target in "$PWD/hidden" "../../../..$PWD/hidden" "/proc/$$/root$PWD/hidden" .debug; do
        ln -sfn "$target" private/.debug
        run -1 "$BPUTRACED" list -p "$pid" with_id:hidden_loop
        [[ $output == *"no function matches"* ]]
    done
}

@test "with no build id, a debug file is found by its link and CRC" {
    cp "$BATS_FILE_TMPDIR"/no_id{,.debug} .
    start app.log ./no_id
    app=$pid
    await_line app.log ready
    knows_hidden_loop no_id

    mkdir folder
    cp no_id.debug folder
    echo >>no_id.debug
    run -1 "$BPUTRACED" list no_id hidden_loop
    "$BPUTRACED" flame -p "$app" -d 500ms --debug-dir folder -o out.folded
    grep -q ';hidden_loop' out.folded
}

@test "--probe tells apart two files with one inode number" {
    for name in one two; do
        mkdir $name
        mount -t tmpfs $name $name
        echo "void $name(void) { for (volatile int i = 0; i < 9; i++); }" | cc -shared -xc - -o lib.so
        cp lib.so $name/lib$name.so
    done
    [[ $(stat -c %i one/libone.so) == $(stat -c %i two/libtwo.so) ]] || skip "tmpfs shares its inode numbers"
    start app.log python3 -uc '
import ctypes, time
one, two = ctypes.CDLL("one/libone.so"), ctypes.CDLL("two/libtwo.so")
print("ready")
while True:
    one.one(), two.two(), time.sleep(0.01)'
    app=$pid
    await_line app.log ready
    attach --probe libone:one --probe libtwo:two
    await_line trace.json '"name":"one"'
    await_line trace.json '"name":"two"'
}
