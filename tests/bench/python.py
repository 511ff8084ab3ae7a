#!/usr/bin/env python3
"""What `flame` costs on a Python program at 99 Hz, beside py-spy. All figures are from CPU time."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

HERE = os.path.dirname(os.path.abspath(__file__))
FREQUENCY = "99"
SECONDS = 2
ROUNDS = 5
SLOWDOWN_LIMIT = 1
TOOL_LIMIT = 2

# For each line that it reads, it works for that many seconds, 8 calls deep, and prints the CPU time of its
# fastest batch. Other programs only ever slow a batch, and each is long enough to contain several samples.
TARGET = """
import sys, time
def work(depth):
    if depth:
        return work(depth - 1)
    total = 0
    for i in range(1000000):
        total += i * i
for line in sys.stdin:
    end, batches = time.monotonic() + float(line), []
    while time.monotonic() < end:
        start = time.thread_time()
        work(7)
        batches.append(time.thread_time() - start)
    print(min(batches), flush=True)
"""


def cpu_seconds(pid: int) -> float:
    """Of a process's threads and its children."""
    seconds = 0.0
    for thread in os.listdir(f"/proc/{pid}/task"):
        with open(f"/proc/{pid}/task/{thread}/schedstat", encoding="ascii") as sums:
            seconds += int(sums.read().split()[0]) / 1e9
        with open(f"/proc/{pid}/task/{thread}/children", encoding="ascii") as children:
            seconds += sum(cpu_seconds(int(child)) for child in children.read().split())
    return seconds


def work(target: "subprocess.Popen[str]", seconds: float) -> float:
    assert target.stdin and target.stdout
    print(seconds, file=target.stdin, flush=True)
    return float(target.stdout.readline())


def measure(target: "subprocess.Popen[str]", command: list[str], output: str) -> tuple[float, float]:
    """The slowdown against the runs before and after, and the tool's share of a core, in percent."""
    before = work(target, SECONDS / 4)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as tool:
        work(target, 0.5)
        start, used = time.monotonic(), cpu_seconds(tool.pid)
        during = work(target, SECONDS / 2)
        share = (cpu_seconds(tool.pid) - used) / (time.monotonic() - start)
        tool.send_signal(2)
    with open(output, encoding="utf-8") as stacks:
        if "work (<string>:" not in stacks.read():
            sys.exit(f"no Python frames came of: {command}")
    os.remove(output)
    return 100 * (2 * during / (before + work(target, SECONDS / 4)) - 1), 100 * share


def main() -> int:
    spy = subprocess.run([f"{HERE}/../python/interpreter", "py-spy"], stdout=subprocess.PIPE, text=True,
                         check=False)
    target = subprocess.Popen(["/usr/bin/python3", "-c", TARGET], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True)
    with tempfile.TemporaryDirectory() as folder, target:
        output = f"{folder}/out.folded"
        common = ["-p", str(target.pid), "-o", output]
        tools = {"flame": [os.environ["BPUTRACED"], "flame", "-F", FREQUENCY, *common]}
        if spy.returncode == 0:
            tools["py-spy"] = [f"{spy.stdout.strip()}/bin/py-spy", "record", "-r", FREQUENCY,
                               "-f", "raw", *common]
            tools["py-spy --nonblocking"] = [*tools["py-spy"], "--nonblocking"]
        rounds = [{name: measure(target, command, output) for name, command in tools.items()}
                  for _ in range(ROUNDS)]
    medians = {name: [statistics.median(values) for values in zip(*(each[name] for each in rounds))]
               for name in tools}
    for name, (slowdown, share) in medians.items():
        spread = [each[name][0] for each in rounds]
        print(f"{name}: the program's CPU time {slowdown:+.1f}%",
              f"({min(spread):+.1f}% to {max(spread):+.1f}%), the tool {share:.2f}% of a core")
    print(f"flame's limits: +{SLOWDOWN_LIMIT}% and {TOOL_LIMIT}%")
    return int(medians["flame"][0] > SLOWDOWN_LIMIT or medians["flame"][1] > TOOL_LIMIT)


if __name__ == "__main__":
    sys.exit(main())
