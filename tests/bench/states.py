#!/usr/bin/env python3
"""What thread states and sampling add to the whole CPU time of a task: states.py SIMULATOR_FOLDER"""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile

ROUNDS = 5
MODES = ("off", "auto", "always", "sampling")
LOADS = {"300 tasks/s": (600, ["--rate", "300", "--model", "m=bpu:1ms,cpu:0"]),
         "flat out": (20000, ["--model", "z=bpu:0,cpu:0"])}


def cpu_per_task(folder: str, mode: str, tasks: int, options: list[str]) -> float:
    choice = [] if mode == "sampling" else ["--no-sampling", "--thread-states", mode]
    command = [os.environ["BPUTRACED"], *choice, "-o", f"{folder}/trace.json", "--",
               f"{folder}/sim/app", "--tasks", str(tasks), *options]
    tracer = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(tracer.pid, 0)
    tracer.returncode = status
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return float(usage.ru_utime + usage.ru_stime) / tasks * 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(sys.argv[1], f"{folder}/sim", symlinks=True)
        for name, (tasks, options) in LOADS.items():
            rounds = [[cpu_per_task(folder, mode, tasks, options) for mode in MODES] for _ in range(ROUNDS)]
            medians = [statistics.median(times) for times in zip(*rounds)]
            print(f"{name}:", ", ".join(f"{mode} {median:.0f} us a task ({median / medians[0]:.2f})"
                                        for mode, median in zip(MODES, medians)))


if __name__ == "__main__":
    main()
