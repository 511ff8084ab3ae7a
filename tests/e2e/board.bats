#!/usr/bin/env bats
# The board's sensors, from a sysfs tree in the driver's formats, and `top`.
# shellcheck disable=SC2154 # lib and service set app, pid and tracer
load service
load reporting

BPU=devices/system/bpu/bpu0
CLOCK=$BPU/devfreq/3a000000.bpu/cur_freq
MONITOR=class/hwmon/hwmon0
MODEL=firmware/devicetree/base/model
# shellcheck disable=SC2016 # for that shell
WITH_DEVICE_OPEN=(unshare --mount sh -c 'mount -t tmpfs dev /dev && exec 5>/dev/bpu_core0 && echo up && exec "$@"' sh)

# set_sensor PATH TEXT: at one stroke, as sysfs does.
set_sensor() {
    mkdir -p "sys/${1%/*}"
    printf '%b\n' "$2" >sys/new
    mv sys/new "sys/$1"
}

# log_opens COMMAND...: adds each file that it or a child opens to opens.txt. LeakSanitizer needs ptrace itself.
log_opens() {
    ASAN_OPTIONS=detect_leaks=0 strace -f -qq --seccomp-bpf -e trace=openat -A -o opens.txt "$@"
}

opens_of() {
    grep -c "/$1\"" opens.txt || true
}

setup() {
    need_root
    enter_test_folder
    export BPUTRACED_SYSFS=$PWD/sys
    set_sensor $BPU/ratio 38
    set_sensor "$CLOCK" 1000000000
    set_sensor class/devfreq/soc:ddrc-freq/cur_freq 4266000000
    set_sensor class/thermal/thermal_zone0/type thermal-cpu
    set_sensor class/thermal/thermal_zone0/temp 71250
    set_sensor class/thermal/thermal_zone1/temp 'no number'
    set_sensor class/hwmon/hwmon0/temp2_input -5500
    set_sensor devices/system/cpu/cpufreq/policy0/scaling_cur_freq 1500000
}

@test "sensors become counters, and a clock that fell is named in the incident" {
    start_app dnn1 --model net=bpu:2ms --tasks 100 --plant slow-segment@50:1 --wait
    attach
    await_line trace.json 'BPU 0 clock'
    set_sensor "$CLOCK" 500000000
    await_line trace.json '"value":500\}'
    kill -USR1 "$app"
    wait "$tracer"
    reports '(.board | map({(.name): [.min, .max]}) | add) == {
        "BPU 0 load, by the driver (%)": [38, 38], "BPU 0 clock (MHz)": [500, 1000], "DDR clock (MHz)": [4266, 4266],
        "CPU 0 clock (MHz)": [1500, 1500], "thermal-cpu temperature (C)": [71.25, 71.25],
        "hwmon0 temp2, the BPU on X5 (C)": [-5.5, -5.5]}
        and (.incidents[0].text | test("held core 0.*the BPU clock fell from 1000 to 500 MHz"))' trace.json
    grep 'BOARD .* to 71 C; the BPU clock fell' tracer.log
}

@test "a clock that was low before the capture is held against its highest rate" {
    set_sensor "$CLOCK" 500000000
    set_sensor "${CLOCK%/*}/max_freq" 1000000000
    "$BPUTRACED" -o trace.json -- dnn1/app --model net=bpu:20ms --threads 2 --tasks 30
    reports '.findings[0] | (.reasons | any(. == "throttled")) and (.text | test("BPU clock was at 500 of 1000 MHz"))' trace.json

    # Cooling lowers max_freq, but not the list.
    set_sensor "${CLOCK%/*}/max_freq" 500000000
    set_sensor "${CLOCK%/*}/available_frequencies" '500000000 996000000'
    set_sensor devices/system/cpu/cpufreq/policy0/cpuinfo_max_freq 1800000
    "$BPUTRACED" -o listed.json -- dnn1/app --model net=bpu:20ms --threads 2 --tasks 30
    reports '(.findings[0].text | test("at 500 of 996 MHz"))
        and (.board | any(.name == "CPU 0 highest clock (MHz)" and .max == 1800))' listed.json
}

@test "no command opens the driver's list of users, nor fc_time on X3" {
    set_sensor $BPU/users '*User via BPU Core(0)*\nuser\t\tratio'
    set_sensor "${BPU%/*}/users" '*User via BPU Bus*'
    set_sensor $BPU/fc_time index
    set_sensor $MODEL 'Hobot X3 PI'
    start_app dnn1 --rate 50
    for command in '-d 500ms -o trace.json' '-d 500ms --out-dir traces' 'top -n 1 -i 500ms' 'stat -d 500ms' \
        'flame -d 500ms -o flame.svg' 'doctor --bundle bundle.tar' list; do
        # shellcheck disable=SC2086 # words
        log_opens "$BPUTRACED" $command -p "$app" >>commands.log 2>&1
    done
    (($(opens_of ratio) >= 4 && $(opens_of users) == 0 && $(opens_of fc_time) == 0))
    grep 'fc_time  *not read: on X3' commands.log
}

@test "a process that has the BPU open and is not traced is warned of, once" {
    start holder.log "${WITH_DEVICE_OPEN[@]}" sleep 100
    holder=$pid
    await_line holder.log '^up'
    start_app ucp --rate 50
    attach
    await_line tracer.log "process $holder \(sleep\) has the BPU open"
    sleep 0.5
    kill -INT "$tracer"
    wait "$tracer"
    (($(grep -c "process $holder .* has the BPU open" tracer.log) == 1))
    holds 'map(.args.split // empty) | first == "derived" and last == "partial"'
}

@test "a traced process that has the BPU open and waits is not warned of" {
    start_robot
    start_on_robot waits.log "${WITH_DEVICE_OPEN[@]}" ucp/app --wait
    start_on_robot other.log "${WITH_DEVICE_OPEN[@]}" sleep 100
    await_line waits.log '^ready'
    await_line other.log '^up'
    start_on_robot works.log ucp/app --rate 50
    start_service --all -o trace.json
    await_line service.log '\(sleep\) has the BPU open'
    stop_service
    (($(said 'has the BPU open') == 1))
}

@test "without the rights to look at other processes, it says so" {
    start other.log setpriv --reuid 65534 sleep 100
    setpriv --bounding-set -all --inh-caps -all "$BPUTRACED" -o trace.json -- ucp/app --rate 50 --tasks 75 >tracer.log 2>&1
    (($(grep -c 'we cannot tell whether they use the BPU' tracer.log) == 1))
}

@test "the BPU's temperature is read only while the BPU works" {
    set_sensor class/thermal/thermal_zone2/type pvt_bpu_pvtc1_t1
    set_sensor class/thermal/thermal_zone2/temp 60000
    start_app ucp --wait --rate 50
    log_opens "$BPUTRACED" top -p "$app" -n 1 -i 500ms
    (($(opens_of 1/fd) == 0))
    log_opens "$BPUTRACED" doctor -p "$app" | grep 'BPU on X5 (C): read only while the BPU works'
    kill -USR1 "$app"
    set_sensor $BPU/power_enable 0
    log_opens "$BPUTRACED" top -p "$app" -n 1 -i 500ms
    (($(opens_of thermal_zone0/temp) >= 3 && $(opens_of temp2_input) == 0 && $(opens_of thermal_zone2/temp) == 0))

    set_sensor $BPU/power_enable 1
    "$BPUTRACED" doctor -p "$app" | grep 'BPU on X5 (C): -5.5'
    rm sys/$BPU/power_enable
    attach
    await_line trace.json 'pvt_bpu_pvtc1_t1 temperature'
}

@test "sensors are named by their board, and keep their other name as a key" {
    for channel in 1 2 3 4 5; do
        set_sensor $MONITOR/temp${channel}_input "${channel}000"
    done
    set_sensor $BPU/power_enable 1
    for case in 'Hobot X3 PI:SoC:1' 'D-Robotics RDK X5 V1.0:BPU:2' 'D-Robotics RDK S100:BPU:5' 'RDK X5:CPU:3'; do
        IFS=: read -r model part channel <<<"$case"
        set_sensor $MODEL "$model"
        "$BPUTRACED" doctor ucp >doctor.log
        grep "$part temperature, hwmon0 temp$channel (C): $channel\$" doctor.log
        run -1 grep 'on X5 (C)' doctor.log
    done
    start_app ucp --rate 50
    "$BPUTRACED" top -p "$app" --json -n 1 -i 1s | satisfies '.board | .["BPU temperature, hwmon0 temp2 (C)"] == 2
        and .["hwmon0 temp2, the BPU on X5 (C)"] == 2 and .["hwmon0 temp1 (C)"] == 1'
    "$BPUTRACED" -p "$app" -d 1s --metrics metrics.prom
    grep -F 'sensor="DDR temperature, hwmon0 temp1 (C)"} 1' metrics.prom
    grep -F 'sensor="hwmon0 temp1 (C)"} 1' metrics.prom
}

@test "a file that fails is read ever more rarely" {
    start_app ucp --rate 50
    log_opens "$BPUTRACED" -p "$app" -d 2500ms -o trace.json
    (($(opens_of thermal_zone1/temp) >= 1 && $(opens_of thermal_zone1/temp) <= 3))
    (($(opens_of thermal_zone0/temp) > $(opens_of thermal_zone1/temp)))
}

@test "a file that never answers holds up neither the tasks, the other sensors, the exit nor the doctor" {
    rm sys/class/thermal/thermal_zone0/temp
    mkfifo sys/class/thermal/thermal_zone0/temp
    timeout -s KILL 60 "$BPUTRACED" -o short.json -- ucp/app --tasks 5 | cat
    holds 'length == 5' short.json
    timeout -s KILL 60 "$BPUTRACED" doctor ucp | grep 'thermal-cpu temperature (C): no answer'

    start_app ucp --rate 50
    attach
    await_line trace.json 'CPU 0 clock'
    kill -INT "$tracer"
    wait "$tracer"
    (($(grep -c 'thermal_zone0/temp took more than 1 s' tracer.log) == 1))
    holds 'length > 10'
}

@test "the process that reads the sensors does not count as one that the command started" {
    "$BPUTRACED" -d 500ms -o trace.json -- ucp/app --rate 50 >tracer.log 2>&1
    run -1 grep -E 'board-poller|waiting for' tracer.log
    holds 'length > 0'
}

@test "an idle service finds a driver, a clock and a sensor that come after its start" {
    mv sys later
    start_robot
    start_service --all --out-dir traces --metrics metrics.prom --metrics-interval 200ms
    mv later sys
    await_line metrics.prom 'BPU 0 load.* 38$'
    grep 'BPU 0 clock.* 1000$' metrics.prom
    grep 'thermal-cpu.* 71.25$' metrics.prom
    run -1 grep 'BPU on X5' metrics.prom
    stop_service
}

@test "a clock is found again when its folder comes back under another name" {
    start_app ucp --rate 50
    attach
    await_line trace.json 'BPU 0 clock'
    rm -r "sys/${CLOCK%/*}"
    set_sensor $BPU/devfreq/devfreq2/cur_freq 777000000
    await_line trace.json '"value":777\}'
}

@test "a driver that may preempt makes the split partial" {
    set_sensor $BPU/limit 2
    trace dnn1 --delay 300ms --tasks 5
    holds 'all(.args.split == "partial")'
}

@test "top, when piped, prints plain frames of 80 columns" {
    start_app ucp --model $'\e[2Jnet=bpu:5ms' --rate 40
    "$BPUTRACED" top -p "$app" -n 2 -i 500ms >frames
    cat frames
    (($(grep -c '^IN FLIGHT' frames) == 2))
    grep -E '^\\x1b\[2Jnet +[0-9]+ ' frames
    grep '^CORE 0 .* busy' frames
    grep 'hottest 71 C' frames
    fits_80_columns <frames
    run -1 grep $'\e' frames
}

@test "top --json shows the rates, the task that is stuck and the last incident" {
    # Two threads of one process could swap their tasks' numbers.
    start stuck.log ./dnn1/app --model net=bpu:5ms --plant stuck@15 --wait
    stuck=$pid
    await_line stuck.log ^ready
    start_app dnn1 --model net=bpu:5ms --rate 40 --plant error@10 --wait
    start_tracer top -p "$app" -p "$stuck" --json -i 500ms
    kill -USR1 "$stuck"
    await_line tracer.log '"age_us": [0-9]{6}'
    kill -USR1 "$app"
    await_line tracer.log '"age_us": [0-9]{7}.*"last_incident"'
    kill -TERM "$tracer"
    wait "$tracer"
    grep '^{' tracer.log | tail -n 1 | satisfies '.oldest.task_id == 15 and .oldest.age_us > 1000000
        and (.last_incident.text | test("^net #")) and .cores[0].busy_percent > 0 and .board["BPU 0 clock (MHz)"] == 1000
        and (.models[0] | .name == "net" and (.per_second | near(40; 25)) and .latency_us.p50 >= 4900)'
}

@test "top redraws a terminal, and q ends it" {
    start_app ucp --rate 40
    { await_line screen 'INCIDENTS' && printf q; } | TERM=xterm script -qefc "'$BPUTRACED' top -p $app -i 200ms" screen
    grep -F $'\e[H' screen
}

@test "top ends with its process, and refuses wrong usage" {
    start_app ucp --rate 40 --tasks 10 --wait
    start_tracer top -p "$app" -i 1h
    kill -USR1 "$app"
    wait "$tracer"
    grep '1 process, 10 tasks' tracer.log
    fails_with 2 '-n takes' top -n 0
    fails_with 2 'takes only options' top 1234
}
