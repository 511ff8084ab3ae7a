"""Each incident of a report must have happened. A busy machine adds incidents, but true ones."""

import math
from collections.abc import Iterator
from statistics import median

from truth_files import PARTS, Json, TrueTask

# The thresholds of docs/reports.md.
# The truth need only come near them: its usual values are of the whole run.
SLOW_US, QUICK_SLOW_US, GAP_US = 10_000, 5_000, 20_000
SLOWDOWN_SHARE, SLOWDOWN_TASKS = 0.4, 8
NEAR = 0.7


def result_time(task: TrueTask) -> float:
    return float(task["start_us"] + task["latency_us"]) if "latency_us" in task.facts else task.end


def is_true_gap(task: TrueTask, peers: list[TrueTask]) -> bool:
    # The tracer sees a submit begin a little later than the simulator does.
    earlier = [result_time(peer) for peer in peers if peer.submitted < task.submitted]
    return bool(earlier) and task.submitted - max(earlier) >= NEAR * GAP_US


def is_truly_slow(task: TrueTask, cause: str, peers: list[TrueTask]) -> bool:
    timed = [peer for peer in peers if "latency_us" in peer.facts]
    usual = {key: median(peer[key] for peer in timed) for key in ("latency_us", *PARTS)}
    # When a thread of the runtime waits for a CPU, the tracer may see the step before or after take longer.
    parts = {f"{cause}_us", "schedule_us", "pickup_us"}

    def growth(one: TrueTask) -> float:
        shown = one.events[0]["args"].get(f"{cause}_us", math.inf) if one.events else math.inf
        # On UCP, a completion that was read late is in the trace's BPU time, and shows as a wait for a CPU.
        if cause == "pickup" and one.events:
            shown = max(shown, one.events[0]["args"].get("cpu_wait_us", 0))
        true = sum(max(one[part] - usual[part], 0) for part in parts)
        return float(min(true, shown - usual[f"{cause}_us"]))

    own = usual["latency_us"] - (0 if cause == "queue" else usual["queue_us"])
    if growth(task) >= NEAR * max(own / 2, min(SLOW_US, 4 * own), QUICK_SLOW_US):
        return True
    following = [peer for peer in timed if peer.begin >= task.begin][:SLOWDOWN_TASKS]
    return cause == "bpu" and median(map(growth, following)) >= NEAR * SLOWDOWN_SHARE * usual["bpu_us"]


def is_true_incident(cause: str, task: TrueTask, peers: list[TrueTask]) -> bool:
    if cause == "gap":
        return is_true_gap(task, peers)
    if "latency_us" not in task.facts:
        return task["status"] == "partial" or (cause == "error" and task["status"] != "ok")
    return cause != "error" and is_truly_slow(task, cause, peers)


def check_incidents(report: Json, truth: list[TrueTask]) -> Iterator[str]:
    by_id = {(task["pid"], event["args"].get("task_id")): task for task in truth for event in task.events}
    in_order = sorted(truth, key=lambda task: task.begin)
    for incident in report["incidents"]:
        task = by_id.get((incident["pid"], incident["task_id"]))
        if task is None:
            yield f"an incident names no true task: {incident['text']}"
            continue
        peers = [peer for peer in in_order
                 if (peer["kind"], peer["pid"], peer.name) == (task["kind"], task["pid"], task.name)]
        if not is_true_incident(incident["cause"], task, peers):
            facts = {key: task[key] for key in ("status", *PARTS) if key in task.facts}
            yield f"a false incident: {incident['text']} The truth of {task} is {facts}"
