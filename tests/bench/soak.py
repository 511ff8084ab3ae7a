#!/usr/bin/env python3
"""The service with its installed configuration, idle and under load. Run it in a pid namespace of its own."""

import argparse
import json
import os
import pathlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from typing import Any

CONFIGURATION = os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../systemd/bputraced.conf")
RATE = 5000
SEGMENT_US = 125
SHORT_LIVED_TASKS = 10
IDLE_SECONDS = 20
MEMORY_PERIOD_S = 0.02
WRITER_NICENESS = 5
MB = 1 << 20
# The files of an RDK X5, so that reading them is part of the cost.
SYSFS = {
    "firmware/devicetree/base/model": "RDK X5",
    "class/devfreq/soc:ddrc-freq/cur_freq": "4266000000",
    "devices/system/cpu/cpufreq/policy0/scaling_cur_freq": "1500000",
    "devices/system/bpu/bpu0/devfreq/bpu/cur_freq": "1000000000",
    **{f"devices/system/bpu/bpu0/{name}": "0" for name in ("ratio", "limit", "hw_prio_en", "power_enable")},
    **{f"class/thermal/thermal_zone{zone}/temp": "60000" for zone in (0, 1)},
    **{f"class/hwmon/hwmon0/temp{channel}_input": "60000" for channel in (1, 2, 3)},
}

Status = dict[str, Any]


class Service:
    def __init__(self) -> None:
        self.binary = os.environ["BPUTRACED"]
        with open("service.log", "w", encoding="utf-8") as log:
            self.process = subprocess.Popen([self.binary, "--config", CONFIGURATION, "--out-dir", "traces"],
                                            stderr=log, env={**os.environ, "BPUTRACED_SYSFS": make_sysfs()})
        while "back end" not in read("service.log"):
            if self.process.poll() is not None:
                sys.exit(read("service.log"))
            time.sleep(0.1)

    def status(self) -> Status:
        status: Status = json.loads(subprocess.check_output([self.binary, "status", "--json"]))
        return status

    def peak_bytes(self) -> int:
        return status_number(f"/proc/{self.process.pid}/status", "VmHWM") << 10

    def children(self) -> list[int]:
        """They read the sensors, look at stalls and write the traces."""
        pids = (int(name) for name in os.listdir("/proc") if name.isdigit())
        return [pid for pid in pids if status_number(f"/proc/{pid}/status", "PPid") == self.process.pid]

    def cpu_ns(self) -> int:
        """With its children. Asking the service itself would wake it."""
        pids = (self.process.pid, *self.children())
        return sum(int(read(f"/proc/{pid}/schedstat").split()[0]) for pid in pids)

    def waits(self) -> int:
        return status_number(f"/proc/{self.process.pid}/status", "voluntary_ctxt_switches")

    def idle_cost(self, seconds: float) -> tuple[float, float]:
        """In percent of a core, and in wake-ups a second."""
        cpu_ns, waits = self.cpu_ns(), self.waits()
        time.sleep(seconds)
        wakeups = self.waits() - waits
        return (self.cpu_ns() - cpu_ns) / seconds / 1e7, wakeups / seconds


class MemoryWatch(threading.Thread):
    """The service's peak memory with the trace writer, and with all children. A shared page counts once."""

    def __init__(self, service: Service) -> None:
        super().__init__(daemon=True)
        self.service, self.stop = service, threading.Event()
        self.with_writer_kb = self.with_all_kb = self.writer_samples = 0
        self.start()

    def run(self) -> None:
        while not self.stop.wait(MEMORY_PERIOD_S):
            own = f"/proc/{self.service.process.pid}"
            with_writer = status_number(f"{own}/status", "VmRSS")
            with_all = with_writer - status_number(f"{own}/status", "RssAnon")
            with_all += status_number(f"{own}/smaps_rollup", "Pss_Anon")
            for pid in self.service.children():
                rollup, files = f"/proc/{pid}/smaps_rollup", memory_files_kb(pid)
                with_all += status_number(rollup, "Pss_Anon") + files
                if is_writer(pid):
                    with_writer += status_number(rollup, "Private_Clean", "Private_Dirty") + files
                    self.writer_samples += 1
            self.with_writer_kb = max(self.with_writer_kb, with_writer)
            self.with_all_kb = max(self.with_all_kb, with_all)


def memory_files_kb(pid: int) -> int:
    """A trace waits in such a file, which is no part of the resident memory."""
    try:
        return sum(path.stat().st_blocks // 2 for path in pathlib.Path(f"/proc/{pid}/fd").iterdir()
                   if os.readlink(path).startswith("/memfd:trace"))
    except (FileNotFoundError, ProcessLookupError):
        return 0


def is_writer(pid: int) -> bool:
    """Of the service's children, only that one runs at a lower priority by this much."""
    try:
        return os.getpriority(os.PRIO_PROCESS, pid) == os.getpriority(os.PRIO_PROCESS, 0) + WRITER_NICENESS
    except ProcessLookupError:
        return False


def status_number(path: str, *keys: str) -> int:
    """The sum of those lines' numbers; 0 if the process has ended."""
    try:
        lines = [line.partition(":") for line in read(path).splitlines()]
    except (FileNotFoundError, ProcessLookupError):
        return 0
    return sum(int(rest.split()[0]) for key, _, rest in lines if key in keys)


def make_sysfs() -> str:
    for name, text in SYSFS.items():
        path = pathlib.Path("sys", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n", encoding="utf-8")
    return os.path.abspath("sys")


def read(path: str) -> str:
    with open(path, encoding="utf-8", errors="replace") as file:
        return file.read()


def change(before: Status, after: Status, key: str) -> float:
    """In a second."""
    return float((after[key] - before[key]) / (after["uptime_s"] - before["uptime_s"]))


def cpu_percent(before: Status, after: Status) -> float:
    return change(before, after, "cpu_us") / 1e4


def run_short_lived(number: int) -> None:
    subprocess.run([("ucp/app", "dnn1/app")[number % 2], "--model", f"brief{number % 8}=bpu:100us", "--tasks",
                    str(SHORT_LIVED_TASKS)], stdout=subprocess.DEVNULL, check=True)


def run_load(service: Service, tasks: int, processes: int) -> list[Status]:
    """The steady program has an incident now and then. The short-lived ones come and go beside it."""
    # Pacing by the clock would drop frames on a busy machine, so the simulated BPU sets the rate.
    load = f"--model steady=bpu:{SEGMENT_US}us --threads 4 --in-flight 8 --tasks {tasks}"
    steady = subprocess.Popen(["dnn1/app", *load.split(), "--plant", "slow-segment%100000:50ms"],
                              stdout=subprocess.DEVNULL)
    samples, started = [], 0
    while steady.poll() is None or started < processes:
        samples.append(service.status())
        due = processes * samples[-1]["tasks"] // tasks if steady.returncode is None else processes
        for started in range(started + 1, min(due, processes, started + 20) + 1):
            run_short_lived(started)
        time.sleep(0.5)
    return samples


def growth(samples: list[Status], key: str) -> float:
    """The last quarter against the second; the first is the warm-up."""
    quarter = max(1, len(samples) // 4)
    return float(statistics.median(sample[key] for sample in samples[-quarter:])
                 - statistics.median(sample[key] for sample in samples[quarter:2 * quarter]))


def check(name: str, value: float, limit: float) -> bool:
    print(f"{name:44} {value:10.3f}   at most {limit:g}{'' if value <= limit else '   FAILED'}")
    return value <= limit


def soak(tasks: int, processes: int) -> bool:
    service = Service()
    # Both runtimes get probed now, so that every later task can be seen.
    for generation in ("ucp", "dnn1"):
        subprocess.run([f"{generation}/app", "--delay", "2", "--tasks", "1"], stdout=subprocess.DEVNULL,
                       check=True)
    watch = MemoryWatch(service)
    samples = run_load(service, tasks, processes)
    time.sleep(10)
    watch.stop.set()
    idle, wakeups = service.idle_cost(IDLE_SECONDS)
    end, peak = service.status(), max(service.peak_bytes(), watch.with_writer_kb << 10)
    service.process.terminate()

    print(f"{end['tasks']:,} tasks, {processes:,} short-lived processes, {end['incidents']:,} incidents, "
          f"{end['traces']} traces; {end['backend']}")
    frames = sum(pipeline["count"] for pipeline in end["frames"])
    rate = change(samples[0], samples[-1], "tasks")
    print(f"{rate:,.0f} tasks/s on average; {frames:,} frames; "
          f"{watch.writer_samples} samples of the memory saw a trace being written")
    print(f"peak memory with the children that look at stalls too: {watch.with_all_kb / 1024:.1f} MB")
    print(f"under that load: {cpu_percent(samples[0], samples[-1]):.1f}% of a core; "
          f"the memory reached back {samples[-1]['reach_s']:.1f} s")
    print(f"with no BPU program: {wakeups:.1f} wake-ups a second; any program that starts adds to them")
    return all([
        check(f"average tasks/s short of {RATE:,}", max(0, RATE - rate), 0),
        check("no frames", frames == 0, 0),
        check("no trace writer seen", watch.writer_samples == 0, 0),
        check("events lost", end["lost_events"], 0),
        check("tasks missed", abs(tasks + processes * SHORT_LIVED_TASKS + 2 - end["tasks"]), 0),
        check("peak memory with the trace writer, MB", peak / MB, 32),
        check("growth of memory after warm-up, MB", growth(samples, "resident_bytes") / MB, 1),
        check("growth of descriptors after warm-up", growth(samples, "descriptors"), 2),
        check("traces on disk, MB", end["disk_bytes"] / MB, 256),
        check("with no BPU program, % of a core", idle, 0.1),
        check("exit status", abs(service.process.wait()), 0),
    ])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("simulator", help="the folder that `make sim` fills")
    parser.add_argument("--tasks", type=int, default=10_000_000)
    parser.add_argument("--processes", type=int, default=1000)
    options = parser.parse_args()
    if os.getpid() != 1:
        parser.error("it traces every process that it can see; run `make soak`, which gives it a namespace")

    subprocess.run(["mount", "-t", "tmpfs", "run", "/run"], check=True)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(options.simulator, folder, dirs_exist_ok=True)
        os.chdir(folder)
        return int(not soak(options.tasks, options.processes))


if __name__ == "__main__":
    sys.exit(main())
