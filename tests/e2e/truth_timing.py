"""How far a trace's times are from the true ones."""

import math
from collections import defaultdict
from collections.abc import Iterator

from truth_files import PARTS, Json, Trace, TrueTask

TASK_TIMES = ("start_us", "latency_us", "late_us", *PARTS)

# A slice's category, the true steps that it shows, and the key of their start.
SLICES = (("fc", "fcs", "handover_us"), ("bpu", "fcs", "start_us"), ("cpu_op", "cpu_ops", "start_us"))

# The most that a median error may be. A probe stamps some times directly. The others depend on the end of
# an FC, which the tracer sees only once a thread of the runtime has woken up.
DIRECT_TIMES = ("start_us", "latency_us", "cpu_us", "cpu_op start", "cpu_op end")
DIRECT_ERROR_US = 75
OTHER_ERROR_US = 300

Slices = dict[tuple[str, int, int], list[Json]]


def slices_by_task(trace: Trace) -> Slices:
    slices: Slices = defaultdict(list)
    for event in sorted(trace.slices, key=lambda event: float(event["ts"])):
        args = event["args"]
        if "task_id" in args and event["name"] != "Queued":
            slices[event["cat"], args.get("pid", event["pid"]), args["task_id"]].append(event)
    return slices


def errors_of(task: TrueTask, slices: Slices) -> Iterator[tuple[str, float]]:
    """A time that the trace lacks has an infinite error."""
    args = task.events[0]["args"]
    for key in TASK_TIMES:
        if key in task.facts:
            yield key, args.get(key, math.inf) - task[key]
    for category, steps, start in SLICES:
        shown = [(event["ts"], event["ts"] + event["dur"])
                 for event in slices[category, task["pid"], args.get("task_id")]]
        shown += [(math.inf, math.inf)] * task["steps"]
        for step, (shown_start, shown_end) in zip(task[steps], shown):
            if "end_us" in step:
                yield f"{category} start", shown_start - step[start]
                yield f"{category} end", shown_end - step["end_us"]


def nearest_rank(ordered: list[float], percent: int) -> float | None:
    size = ordered[math.ceil(len(ordered) * percent / 100) - 1]
    return round(size, 3) if math.isfinite(size) else None


def timing_errors(trace: Trace, tasks: list[TrueTask]) -> Json:
    slices = slices_by_task(trace)
    sizes = defaultdict(list)
    for task in tasks:
        if task.events and task["kind"] != "other":
            for key, error in errors_of(task, slices):
                sizes[key].append(abs(error))
    return {key: {"median": nearest_rank(sorted(values), 50), "p90": nearest_rank(sorted(values), 90)}
            for key, values in sizes.items()}


def check_timing(errors: Json) -> Iterator[str]:
    """By the median, which a busy machine does not move: it delays only some tasks."""
    if not errors:
        yield "no time was checked"
    for key, error in errors.items():
        limit = DIRECT_ERROR_US if key in DIRECT_TIMES else OTHER_ERROR_US
        if error["median"] is None:
            yield f"{key} is missing from most tasks"
        elif error["median"] > limit:
            yield f"{key} is off by {error['median']:g} us in the median, over {limit:g}"
