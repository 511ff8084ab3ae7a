#!/usr/bin/env python3
"""The guest instructions that tracing adds to a task and to a frame on arm64, beside bpftrace and uftrace.

The guest has one CPU, whose clock ticks once an instruction. A task's figure is the difference between a long
run and a short one, which takes out the start and the end.
"""

import argparse
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from agent import CALLS, UFTRACE
from uprobes import bpftrace_script

HERE = Path(__file__).resolve().parent
SHORT, LONG = 600, 1800
FRAME_NS = 33_333_333
FRAME_GOAL_PERCENT = 1
BPFTRACE_EVENTS = {"dnn1": 12, "ucp": 15}
UFTRACE_CALLS = len(CALLS) - 1  # it does not see the virtual call of an operator
BACKENDS = ("ringbuf", "perfbuf", "agent")
OPTIONS: dict[str, list[str]] = {"off": ["--thread-states", "off"], "default": []}
PEERS = {"traps": "bpftrace", "ringbuf": "bpftrace", "perfbuf": "bpftrace", "agent": "uftrace"}
# Of the peer's cost: in the program, and in all.
GOALS = {"dnn1/ringbuf": (0.5, 0.45), "dnn1/agent": (0.08, 0.25)}


class Cost(NamedTuple):
    own: float
    whole: float


def our_command(backend: str, options: str) -> list[str]:
    return ["./bputraced", "--backend", backend, *OPTIONS[options], "-o", "/tmp/trace.json", "--"]


def task_runs(runtime: str, tracer: str, command: list[str]) -> list[str]:
    return [shlex.join(["count_tasks", f"{runtime}/{tracer}", runtime, str(tasks), *command])
            for tasks in (SHORT, LONG)]


def bpftrace_runs(tree: Path, runtime: str) -> list[str]:
    script = bpftrace_script(tree / runtime, runtime, "aarch64-linux-gnu-objdump").replace(str(tree), "/t")
    # Its output is buffered, which is cheaper, so it must say in another way that it is ready.
    script = script.replace('printf("live\\n")', 'system("echo live >/tmp/live")')
    (tree / f"{runtime}.bt").write_text(script)
    return [f"start_bpftrace {runtime}.bt", *task_runs(runtime, "bpftrace", []),
            f"stop_bpftrace {BPFTRACE_EVENTS[runtime] * (SHORT + LONG)}"]


def plan_runs(tree: Path) -> dict[str, list[str]]:
    """The guest's commands for each measurement."""
    ours = {f"{name}/{options}": our_command(name, options) for name in BACKENDS for options in OPTIONS}
    runs = {}
    plain: list[str] = []
    for runtime in BPFTRACE_EVENTS:
        for name, command in {"none": plain, "traps": plain, **ours}.items():
            runs[f"{runtime}/{name}"] = task_runs(runtime, name, command)
        runs[f"{runtime}/bpftrace"] = bpftrace_runs(tree, runtime)
    uftrace = [*UFTRACE, "-d", "/tmp/uftrace.data", "--no-event", "--depth=1", *(f"-F{n}" for n in CALLS)]
    runs["dnn1/uftrace"] = [*task_runs("dnn1", "uftrace", uftrace), f"check_uftrace {UFTRACE_CALLS * LONG}"]
    for name, command in {"none": plain, **ours}.items():
        runs[f"frame/{name}"] = [shlex.join(["count_frames", f"frame/{name}", *command])]
    return runs


def run_guest(build: Path, tree: Path, only: list[str], qemu_arguments: list[str]) -> None:
    shutil.copy(build / "bputraced", tree)
    shutil.copy(build / "tests/bench/empty_probes", tree)
    for runtime in BPFTRACE_EVENTS:
        shutil.copytree(build / "sim" / runtime, tree / runtime, dirs_exist_ok=True)
    runs = {name: lines for name, lines in plan_runs(tree).items()
            if not only or any(word in name for word in only)}
    if any(name.endswith(tuple(PEERS.values())) for name in runs):
        (tree / "root").symlink_to(subprocess.check_output([HERE / "../vm/peers"], text=True).strip())
    lines = [(HERE / "arm64_guest.sh").read_text(), *(line for run in runs.values() for line in run)]
    (tree / "script").write_text("\n".join(lines) + "\n")
    kernel = os.environ.get("KERNEL", "6.1")
    subprocess.run([HERE / "../vm/run", kernel, tree, tree / "script", *qemu_arguments],
                   env={**os.environ, "ICOUNT": "1", "LIMIT_S": "3600", "MEMORY_MB": "2048"}, check=True)


def read_costs(path: Path) -> dict[str, Cost]:
    """For each task or frame, less the cost without a tracer."""
    runs: dict[str, list[list[float]]] = {}
    for name, *numbers in map(str.split, path.read_text().splitlines()):
        runs.setdefault(name, [[0, 0, 0]]).append([float(number) for number in numbers])
    costs = {}
    for name, (*_, short, long) in runs.items():
        count, own, whole = (a - b for a, b in zip(long, short))
        costs[name] = Cost(own / count, whole / count)
    return {name: Cost(*(a - b for a, b in zip(cost, costs[name.split("/")[0] + "/none"])))
            for name, cost in costs.items() if not name.endswith("/none")}


def print_row(name: str, costs: dict[str, Cost]) -> bool:
    """False if it misses a goal."""
    load, tracer, *options = name.split("/")
    cost, peer = costs[name], costs.get(f"{load}/{PEERS.get(tracer)}")
    text = f"{load:6}{tracer:9}{''.join(options):8}{cost.own / 1000:15.1f}{cost.whole / 1000:8.1f}"
    is_met = True
    if load == "frame":
        is_met = 100 * cost.own / FRAME_NS < FRAME_GOAL_PERCENT
        text += f"   {cost.own / FRAME_NS:.2%} of a frame in the program, goal {FRAME_GOAL_PERCENT}%"
    elif peer:
        text += f"   {cost.own / peer.own:.2f} and {cost.whole / peer.whole:.2f} of {PEERS[tracer]}'s"
        if options == ["off"] and (goals := GOALS.get(f"{load}/{tracer}")):
            is_met = all(ours <= goal * theirs for ours, theirs, goal in zip(cost, peer, goals))
            text += f", goal {goals[0]} and {goals[1]}"
    print(text if is_met else f"{text}: MISSED")
    return is_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="build/arm64, as `make bench-arm64` fills it")
    parser.add_argument("only", nargs="*", help="run only the rows with such a word, as in dnn1/agent/off")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as tree:
        run_guest(options.build, Path(tree), options.only and [*options.only, "none"], [])
        costs = read_costs(Path(tree, "out/counts"))
    print(f"Thousands of instructions added to a task, or to a frame. `off` is {shlex.join(OPTIONS['off'])}.")
    print("load  tracer   options  in the program  in all")
    return int(not all([print_row(name, costs) for name in costs]))


if __name__ == "__main__":
    sys.exit(main())
