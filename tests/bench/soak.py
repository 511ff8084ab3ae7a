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
import time
from typing import Any

CONFIGURATION = os.path.join(os.path.dirname(os.path.abspath(__file__)), "../../systemd/bputraced.conf")
RATE = 5000
SEGMENT_US = 125
SHORT_LIVED_TASKS = 10
IDLE_SECONDS = 20
STRETCH_SECONDS = 10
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
        return int(read(f"/proc/{self.process.pid}/status").split("VmHWM:")[1].split()[0]) << 10

    def cpu_ns(self) -> int:
        """With the child that reads the sensors. Asking the service itself would wake it."""
        children = subprocess.check_output(["pgrep", "-P", str(self.process.pid)], text=True).split()
        return sum(int(read(f"/proc/{pid}/schedstat").split()[0]) for pid in (self.process.pid, *children))

    def waits(self) -> int:
        return int(read(f"/proc/{self.process.pid}/status").split("\nvoluntary_ctxt_switches:")[1].split()[0])

    def idle_cost(self, seconds: float) -> tuple[float, float]:
        """In percent of a core, and in wake-ups a second."""
        cpu_ns, waits = self.cpu_ns(), self.waits()
        time.sleep(seconds)
        wakeups = self.waits() - waits
        return (self.cpu_ns() - cpu_ns) / seconds / 1e7, wakeups / seconds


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


def best_rate(samples: list[Status]) -> float:
    """Over any STRETCH_SECONDS or more. On a busy machine the simulator cannot keep it up throughout."""
    best, first = 0.0, 0
    for last in samples:
        while last["uptime_s"] - samples[first]["uptime_s"] >= STRETCH_SECONDS:
            best = max(best, change(samples[first], last, "tasks"))
            first += 1
    return best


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
    samples = run_load(service, tasks, processes)
    time.sleep(10)
    idle, wakeups = service.idle_cost(IDLE_SECONDS)
    end, peak = service.status(), service.peak_bytes()
    service.process.terminate()

    print(f"{end['tasks']:,} tasks, {processes:,} short-lived processes, {end['incidents']:,} incidents, "
          f"{end['traces']} traces; {end['backend']}")
    rate = best_rate(samples)
    print(f"{change(samples[0], samples[-1], 'tasks'):,.0f} tasks/s on average, and {rate:,.0f} at best")
    print(f"under that load: {cpu_percent(samples[0], samples[-1]):.1f}% of a core; "
          f"the memory reached back {samples[-1]['reach_s']:.1f} s")
    print(f"with no BPU program: {wakeups:.1f} wake-ups a second; any program that starts adds to them")
    return all([
        check(f"best tasks/s short of {RATE:,}", max(0, RATE - rate), 0),
        check("events lost", end["lost_events"], 0),
        check("tasks missed", abs(tasks + processes * SHORT_LIVED_TASKS + 2 - end["tasks"]), 0),
        check("peak resident memory, MB", peak / MB, 32),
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
