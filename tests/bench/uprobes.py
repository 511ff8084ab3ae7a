#!/usr/bin/env python3
"""What tracing with uprobes costs, beside empty probes and bpftrace, and how close it comes to the truth."""

import json
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from uprobes_runs import Run, Tracer, measure

TASKS = 5_000
ROUNDS = 5
EMPTY_TASK = ["--model", "z=bpu:0,Softmax:0"]
TRUTH = Path(__file__).resolve().parents[1] / "e2e" / "truth.py"
ERROR_LIMITS_US = {"dnn1": (50, 150), "ucp": (100, 200)}

misses: list[str] = []


def show(what: str, value: float, limit: float, detail: str = "") -> None:
    print(f"  {what:<52}{value:>7.3g}  at most {limit:<6}{detail}", flush=True)
    if value > limit:
        misses.append(what)


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout


def bpftrace_script(libraries: Path, generation: str, objdump: str = "objdump") -> str:
    """Plain entry and return probes, a line an event: 12 hits a task on DNN 1.x, and 15 on UCP."""
    dnn, ucp, intf = libraries / "libdnn.so", libraries / "libhbucp.so", libraries / "libcnn_intf.so.1"
    if generation == "dnn1":
        forward = re.findall(r"\S*7Softmax7Forward[^@\s]*", output_of("nm", "-D", dnn))[0]
        found = re.findall(r"(\w+) <(read|write)@plt>:", output_of(objdump, "-d", intf))
        stubs = {name: f"{intf}:0x{address}" for address, name in found}
        around = [f"{dnn}:{name}" for name in
                  ("hbDNNInfer", "hbDNNWaitTaskDone", "hbDNNReleaseTask", forward)]
        around.append(stubs["read"])
        entries = [stubs["write"], f"{libraries}/libhbrt_bayes_aarch64.so:hbrtRiStart"]
    else:
        around = [f"{ucp}:{name}" for name in
                  ("hbUCPSubmitTask", "hbUCPWaitTaskDone", "hbUCPReleaseTask", "_ZN5hobot3ucp5UCPOpclEv")]
        around.append(f"{dnn}:hbDNNInferV2")
        entries = [f"{libraries}/libbpu.so.2:hb_bpu_core_process", f"{ucp}:_ZN5hobot3ucp5FniOpEPNS0_5UCPOpE"]
    line = '%s:%s { printf("%d %%d %%d %%lu %%lx\\n", pid, tid, nsecs, %s); }'
    probes = [("uprobe", place, "arg0") for place in around + entries]
    probes += [("uretprobe", place, "retval") for place in around]
    return 'interval:ms:100 /!@live/ { @live = 1; printf("live\\n"); }\n' + "\n".join(
        line % (kind, place, number, value) for number, (kind, place, value) in enumerate(probes))


def lost_events(folder: Path) -> int:
    return int(re.findall(r'"lost_events":(\d+)', (folder / "trace.json").read_text()[-400:])[0])


def compare_costs(app: Path, ours: Tracer, others: list[Tracer], folder: Path) -> None:
    # On one CPU, the program's threads wake one another in a steady time; across two, that swamps the probes.
    options = [*EMPTY_TASK, "--tasks", str(TASKS)]
    tracers = (None, *others, ours)
    rounds = [[measure(app, options, tracer, folder, apart=True) for tracer in tracers]
              for _ in range(ROUNDS)]
    alone, empty, theirs, mine = (Run._make(map(statistics.median, zip(*runs))) for runs in zip(*rounds))
    show("events lost at full speed", lost_events(folder), 0)
    longer = measure(app, [*EMPTY_TASK, "--tasks", str(10 * TASKS)], ours, folder)

    times = [run.task_us - alone.task_us for run in (mine, theirs, empty)]
    cpus = [run.program_cpu_us + run.tracer_cpu_us - alone.program_cpu_us for run in (mine, theirs, empty)]
    for what, (a, b, c) in ("time added to a task", times), ("CPU added, the tracer counted", cpus):
        show(f"{what}, of bpftrace's", a / b, 0.25, f"{a:.1f} of {b:.1f} us; empty probes {c:.1f}")
    show("the tracer's own CPU, of bpftrace's", mine.tracer_cpu_us / theirs.tracer_cpu_us, 0.15,
         f"{mine.tracer_cpu_us:.1f} of {theirs.tracer_cpu_us:.1f} us")
    show("resident memory at 10 times the tasks, of bpftrace's", longer.resident_mb / theirs.resident_mb, 0.2,
         f"{mine.resident_mb:.1f}, then {longer.resident_mb:.1f} of {theirs.resident_mb:.0f} MB")
    show("seconds until tracing", mine.until_live_s, 1)
    show("seconds from Ctrl-C to a whole file", mine.until_whole_s, 1)
    show("seconds from Ctrl-C to the exit", mine.until_exit_s, 3)


def check_accuracy(app: Path, ours: Tracer, folder: Path) -> None:
    paced = measure(app, [*EMPTY_TASK, "--threads", "2", "--rate", "2500", "--tasks", "25000"], ours, folder)
    show("events lost at 5,000 tasks/s", lost_events(folder), 0, f"{1e6 / paced.task_us:.0f}/s")
    for threads in 1, 8:
        measure(app, ["--model", "m=bpu:2ms,Softmax:150us,bpu:1ms,Dequantize:50us", "--threads", str(threads),
                      "--tasks", "1000", "--truth", "truth"], ours, folder)
        facts = json.loads(output_of(TRUTH, folder / "trace.json", folder / "truth", "--json"))
        for rank, limit in zip(("median", "p90"), ERROR_LIMITS_US[app.parent.name]):
            error, key = max((errors[rank], key) for key, errors in facts["errors"].items())
            show(f"{threads} thread(s): worst {rank} error, us", error, limit, key)
        show(f"{threads} thread(s): FCs with the wrong task, %", facts["wrong_percent"], 2)


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    ours = Tracer(lambda pid: [f"{build}/bputraced", "--backend=ringbuf", f"--pid={pid}", "-otrace.json"],
                  "bputraced: tracing")
    empty = Tracer(lambda pid: [f"{build}/tests/bench/empty_probes", str(pid)], "attached")
    for generation in sys.argv[2:] or ERROR_LIMITS_US:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            libraries = Path(shutil.copytree(build / "sim" / generation, folder / generation))
            (folder / "lines.bt").write_text(bpftrace_script(libraries, generation))
            bpftrace = Tracer(lambda _: ["bpftrace", "--unsafe", "lines.bt"], "live\n")
            print(generation, flush=True)
            compare_costs(libraries / "app", ours, [empty, bpftrace], folder)
            check_accuracy(libraries / "app", ours, folder)
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
