#!/usr/bin/env python3
"""Traces each program of scenarios.cpp, and checks its finding. Needs root and a quiet machine."""
import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import figures

NUMBER_TOLERANCE = 0.10
REACH_TOLERANCE = 0.15
BPU = "devices/system/bpu/"


@dataclass
class Scenario:
    name: str
    runtime: str
    reason: str  # the main one; "a+b" wants both, in any order
    names: str = ""  # the finding must contain this
    has_fix: bool = True
    other_fixes: dict[str, str] = field(default_factory=dict)  # from a promise's words to a program
    sysfs: dict[str, object] = field(default_factory=dict)
    facts: dict[str, float] = field(default_factory=dict)
    neighbour: bool = False


SCENARIOS = [
    Scenario("camera", "dnn1", "input"),
    Scenario("camera-two-models", "ucp", "input", "seg"),
    Scenario("boxes", "dnn1", "input", "cls"),
    Scenario("capture-thread", "ucp", "input"),
    Scenario("pool", "dnn1", "input"),
    Scenario("thread-for-each", "ucp", "input"),
    Scenario("postprocess", "dnn1", "own_code", "decode_boxes"),
    Scenario("overlap", "dnn1", "own_code", "decode_boxes"),
    Scenario("build-then-fill", "ucp", "own_code", "fill_input"),
    Scenario("slow-feeder", "dnn1", "own_code", "fill_input"),
    Scenario("slow-write", "dnn1", "blocked", "system call write"),
    Scenario("held-lock", "ucp", "blocked", "mutex"),
    Scenario("fixed-delay", "dnn1", "blocked", "nanosleep"),
    Scenario("busy-cpu", "ucp", "cpu_contention"),
    Scenario("heavy-model", "ucp", "core_busy", has_fix=False),
    Scenario("two-models", "dnn1", "core_busy", "seg"),
    Scenario("shared-core", "dnn1", "core_busy", "seg"),
    Scenario("two-limits", "dnn1", "core_busy+own_code",
             other_fixes={"With no time between tasks": "two-limits-no-code"}),
    Scenario("starved", "ucp", "starved", "seg", has_fix=False),
    Scenario("backlog", "dnn1", "backlog", has_fix=False),
    Scenario("throttled", "dnn1", "throttled",
             sysfs={BPU + "bpu0/devfreq/bpu/max_freq": 10**9, BPU + "bpu0/devfreq/bpu/cur_freq": 5 * 10**8,
                    "class/thermal/thermal_zone0/temp": 96000, "class/thermal/thermal_zone0/type": "soc"},
             facts={"clock": 500, "highest_clock": 1000, "celsius": 96}),
    Scenario("idle-core", "dnn1", "idle_core", facts={"idle_core": 1},
             sysfs={BPU + "core_num": 2, BPU + "bpu0/ratio": 100, BPU + "bpu1/ratio": 0}),
    Scenario("beside-neighbour", "dnn1", "unseen_process", neighbour=True),
    Scenario("conversion", "dnn1", "unseen_work"),
    Scenario("cpu-operator", "dnn1", "cpu_operators", "Softmax"),
    Scenario("hang", "dnn1", "failed_tasks"),
    Scenario("failing", "ucp", "failed_tasks"),
    Scenario("leak", "dnn1", "leak", has_fix=False),
]


def raise_priority():
    """With autogroups, a nice value counts only within a session. So each run gets a session of its own."""
    os.setsid()
    os.nice(-15)
    with contextlib.suppress(OSError):
        Path("/proc/self/autogroup").write_text("-15")


class Run:
    """A scenario with its own copy of the simulator, so that no other process shares its probes."""

    def __init__(self, scenario, folder, options):
        self.scenario, self.folder, self.options = scenario, folder, options
        shutil.copytree(options.build / "sim" / scenario.runtime, folder / "bin")
        shutil.copy(options.build / "verdicts" / scenario.runtime, folder / "bin/robot")
        (folder / "sys").mkdir()
        for name, value in scenario.sysfs.items():
            (folder / "sys" / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / "sys" / name).write_text(f"{value}\n")

    def execute(self, *words):
        done = subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=120,
                              preexec_fn=raise_priority,
                              env=os.environ | {"BPUTRACED_SYSFS": str(self.folder / "sys")})
        if done.returncode:
            sys.exit(f"{' '.join(words)} ended with status {done.returncode}:\n{done.stderr}")
        return done.stdout

    def read(self, name):
        return [json.loads(line) for line in (self.folder / name).read_text().splitlines()]

    def fixed_rate(self, promise):
        other = self.scenario.other_fixes.get(promise)
        self.execute("bin/robot", other or self.scenario.name, "1", "fixed.tasks", *["fixed"] * (not other))
        return figures.rate_of(self.read("fixed.tasks"), "det")

    def finding(self, backend):
        neighbour = self.scenario.neighbour and subprocess.Popen(
            ["bin/robot", "neighbour", "120", "/dev/null"], cwd=self.folder)
        try:
            self.execute(self.options.tracer, "--backend", backend, "-o", f"{backend}.json", "--",
                         "bin/robot", self.scenario.name, self.options.seconds, "own.tasks")
        finally:
            if neighbour:
                neighbour.kill()
                neighbour.wait()
                (self.folder / "bpu").unlink()
        report = json.loads(self.execute(self.options.tracer, "report", "--json", f"{backend}.json"))
        return next((one for one in report["findings"] if one["model"] == "det"), {"reasons": [], "text": ""})


def check_reason(scenario, backend, finding):
    # Uprobes see every process that uses the same libraries.
    wanted = ("core_busy" if scenario.neighbour and backend != "agent" else scenario.reason).split("+")
    problems = []
    if sorted(finding["reasons"][:len(wanted)]) != sorted(wanted):
        problems.append(f"the reason should be {' and '.join(wanted)}")
    if wanted == ["input"] and "spare_us" not in finding:
        problems.append("it does not say that there is time to spare")
    if wanted == ["input"] and {"blocked", "own_code"} & set(finding["reasons"]):
        problems.append("it blames a healthy program")
    if scenario.names not in finding["text"]:
        problems.append(f"it does not name {scenario.names}")
    return problems


def check_numbers(run, finding):
    """Returns the table's cell, and the problems."""
    true = figures.measure(run.read("own.tasks"), "det") | run.scenario.facts
    if (run.folder / "feeder.times").exists():
        true |= figures.measure_feeder(run.read("feeder.times")[0], true["results"])
    if run.scenario.neighbour:
        true |= {"others_busy": 100 - true["busy"], "busy": 100}
    errors, unknown = figures.compare(finding["text"], true)
    problems = [f"{name} is {text}, but the program measured {true.get(name, 0):.4g}"
                for name, text, error in errors if error > NUMBER_TOLERANCE]
    problems += [f"figures.py has no phrase for {text}" for text in unknown]
    return f"{len(errors)}, {max((error for *_, error in errors), default=0):.0%}", problems


def check_reach(run, finding):
    cells, problems = [], []
    for promise, rate in re.findall(r"\. ([^.]+), it could reach ([\d.]+)/s", finding["text"]):
        reached = run.fixed_rate(promise) if run.scenario.has_fix else 0
        cells.append(f"{float(rate):.0f} / {reached:.0f}")
        if abs(float(rate) - reached) > REACH_TOLERANCE * reached:
            problems.append(f"{promise}: no run has shown the promised rate")
    return ", ".join(cells) or "-", problems


def print_row(*cells):
    print("{:<18} {:<8} {:<8} {:<24} {:<15} {:<17} {}".format(*cells), flush=True)


def check(run, backend):
    finding = run.finding(backend)
    problems = check_reason(run.scenario, backend, finding)
    numbers = reach = "-"
    if not run.options.reasons_only:
        numbers, wrong_numbers = check_numbers(run, finding)
        reach, wrong_reach = check_reach(run, finding)
        problems += wrong_numbers + wrong_reach
    print_row(run.scenario.name, run.scenario.runtime, backend, ",".join(finding["reasons"][:2]) or "none",
              numbers, reach, "WRONG" if problems else "ok")
    for line in problems + [finding["text"]] * bool(problems or run.options.verbose):
        print("    " + line, flush=True)
    return not problems


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="SCENARIO")
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--backends", default="ringbuf,agent")
    parser.add_argument("--seconds", default="3")
    parser.add_argument("--reasons-only", action="store_true", help="check no number; for a busy machine")
    parser.add_argument("--verbose", action="store_true", help="print every finding")
    options = parser.parse_args()
    options.tracer = os.path.abspath(os.environ.get("BPUTRACED", options.build / "bputraced"))
    if unknown := set(options.names) - {scenario.name for scenario in SCENARIOS}:
        parser.error(f"there is no scenario {', '.join(unknown)}")

    print_row("scenario", "runtime", "back end", "reasons", "numbers, worst", "promised / fixed", "verdict")
    results = []
    for scenario in SCENARIOS:
        if scenario.name in options.names or not options.names:
            with tempfile.TemporaryDirectory() as folder:
                run = Run(scenario, Path(folder), options)
                results += [check(run, backend) for backend in options.backends.split(",")]
    print(f"{sum(results)} of {len(results)} are right.")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
