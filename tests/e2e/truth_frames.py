#!/usr/bin/env python3
"""Checks the frames of a trace, and of its report, against the record of the simulated pipeline.

Exit status: 0 if they are right, 1 if not (the reasons go to standard error), 2 for wrong usage.
"""

import argparse
import json
import math
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median_high, median_low

from truth_files import BadFile, Json, Trace, read_text, read_trace

LATENCY_TOLERANCE = 0.05
ROUNDING_US = 1  # of each figure in a report
CLOCK_TOLERANCE_US = 500  # for a sensor's time, which comes through another clock
REASONS_SHOWN = 20


@dataclass(eq=False)
class TrueFrame:
    facts: Json

    def __str__(self) -> str:
        return f"frame {self.id} of camera {self.facts['camera']}"

    @property
    def id(self) -> int:
        return int(self.facts.get("mark", self.facts["id"]))

    @property
    def number(self) -> int:
        return int(self.facts["number"])

    @property
    def asked_for(self) -> float:
        """When its get began. The driver's skipped frames have none."""
        return float(self.facts["steps"][0]["begin_us"]) if self.facts["steps"] else -math.inf

    @property
    def start(self) -> float:
        return float(self.facts.get("mark_us", self.facts["sensor_us"]))

    @property
    def finished(self) -> bool:
        return "dropped" not in self.facts

    @property
    def latency(self) -> float:
        return float(self.facts["end_us"]) - self.start


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("report", type=Path, help="the output of `report --json`")
    parser.add_argument("truth", type=Path)
    parser.add_argument("--drops", action="store_true", help="the run must have dropped a frame")
    parser.add_argument("--attached", action="store_true", help="the program was already running")
    ties = parser.add_mutually_exclusive_group()
    ties.add_argument("--all-exact", action="store_true", help="every task must be tied exactly")
    ties.add_argument("--guess", action="store_true",
                      help="the report must call its ties a guess; its latency is not checked")
    return parser.parse_args()


def check_sum(pipeline: Json) -> Iterator[str]:
    total, latency = sum(stage["mean"] for stage in pipeline["stages"]), pipeline["latency_us"]["mean"]
    if abs(total - latency) > ROUNDING_US * (len(pipeline["stages"]) + 1):
        yield f"its stages add up to {total:.0f} us, but its mean latency is {latency} us"


def check_latency(pipeline: Json, finished: list[TrueFrame], uncertain: list[TrueFrame]) -> Iterator[str]:
    """Of an even number of values, any from the lower to the upper middle one is a median.

    The tracer may also have seen the latest of the uncertain frames, which moves the median.
    """
    samples = [[frame.latency for frame in finished + uncertain[first:]]
               for first in range(len(uncertain) + 1)]
    low = min(median_low(sample) for sample in samples)
    high = max(median_high(sample) for sample in samples)
    found = pipeline["latency_us"]["p50"]
    if not low * (1 - LATENCY_TOLERANCE) <= found <= high * (1 + LATENCY_TOLERANCE):
        yield f"its median latency is {found} us, but really {(low + high) / 2:.0f} us"


def split_at_attach(frames: list[TrueFrame], start: float) -> tuple[list[TrueFrame], list[TrueFrame]]:
    """One camera's frames that a tracer must have seen, and those that were on their way when it came.

    The first get after an attach is among the latter. It could be a scaler's, whose input the tracer missed.
    """
    if start == -math.inf:
        return frames, []
    first_seen = 1 + min((frame.number for frame in frames if frame.asked_for >= start), default=math.inf)
    last_over = max((frame.number for frame in frames if frame.facts.get("end_us", start) < start), default=0)
    return ([frame for frame in frames if frame.number >= first_seen],
            [frame for frame in frames if last_over < frame.number < first_seen])


def check_count(pipeline: Json, key: str, least: int, uncertain: int) -> Iterator[str]:
    if not least <= pipeline[key] <= least + uncertain:
        true = f"{least} to {least + uncertain}" if uncertain else least
        yield f"its {key} is {pipeline[key]}, but really {true}"


def check_pipeline(pipeline: Json, frames: list[TrueFrame], start: float, is_guess: bool) -> Iterator[str]:
    seen, on_their_way = split_at_attach(frames, start)
    finished = [frame for frame in seen if frame.finished]
    also_finished = [frame for frame in on_their_way if frame.finished]
    also_dropped = len(on_their_way) - len(also_finished)
    source = "marks" if any("mark" in frame.facts for frame in frames) else "camera"
    if pipeline["source"] != source:
        yield f"its source is {pipeline['source']}, but really {source}"
    if is_guess and pipeline["tie"] != "order":
        yield f"its tie is {pipeline['tie']}, but really order"
    yield from check_count(pipeline, "count", len(finished), len(also_finished))
    yield from check_count(pipeline, "dropped", len(seen) - len(finished), also_dropped)
    if pipeline["count"] and finished:
        yield from check_sum(pipeline)
        if not is_guess:
            yield from check_latency(pipeline, finished, also_finished)


def by_camera(truth: list[TrueFrame]) -> list[list[TrueFrame]]:
    cameras = {frame.facts["camera"] for frame in truth}
    return [[frame for frame in truth if frame.facts["camera"] == camera] for camera in sorted(cameras)]


def check_report(report: Json, truth: list[TrueFrame], start: float, is_guess: bool) -> Iterator[str]:
    """Cameras differ in their number of frames, which tells us whose each pipeline is."""
    cameras = sorted(by_camera(truth), key=len)
    pipelines = sorted(report.get("frames", []), key=lambda found: int(found["count"] + found["dropped"]))
    if len(pipelines) != len(cameras):
        yield f"{len(cameras)} cameras ran, but the pipelines are {[found['name'] for found in pipelines]}"
        return
    for pipeline, frames in zip(pipelines, cameras):
        for reason in check_pipeline(pipeline, frames, start, is_guess):
            yield f"{pipeline['name']}: {reason}"


def middle(event: Json) -> float:
    return float(event["ts"] + event["dur"] / 2)


def drawn_frames(trace: Trace) -> Iterator[tuple[Json, list[Json]]]:
    """Each frame's slice, and those of its stages."""
    events = trace.of("frame")
    stages = [event for event in events if "kind" in event["args"]]
    for frame in events:
        if "kind" not in frame["args"]:
            yield frame, [stage for stage in stages if is_stage_of(stage, frame)]


def is_stage_of(stage: Json, frame: Json) -> bool:
    is_on_its_row = (stage["pid"], stage["tid"]) == (frame["pid"], frame["tid"])
    return is_on_its_row and bool(frame["ts"] <= middle(stage) <= frame["ts"] + frame["dur"])


def find_frame(event: Json, truth: list[TrueFrame]) -> TrueFrame | None:
    """Two cameras may use one id, so the nearest in time counts."""
    alike = [frame for frame in truth if frame.id == event["args"].get("frame_id", 0)]
    return min(alike, key=lambda frame: abs(frame.start - float(event["ts"]))) if alike else None


def find_owner(thread: int, time: float, truth: list[TrueFrame]) -> TrueFrame | None:
    """The frame that a thread was in a library for."""
    return next((frame for frame in truth for step in frame.facts["steps"]
                 if step["thread"] == thread and step["begin_us"] <= time <= step["end_us"]), None)


def check_start(event: Json, frame: TrueFrame) -> Iterator[str]:
    """A mark may come later, since the program may lose its CPU after it has read the clock."""
    error = event["ts"] - frame.start
    if error < -CLOCK_TOLERANCE_US or (error > CLOCK_TOLERANCE_US and "mark" not in frame.facts):
        yield f"{frame} starts {error:.0f} us from its true start"


def check_ties(trace: Trace, truth: list[TrueFrame], seen: list[TrueFrame],
               options: argparse.Namespace) -> Iterator[str]:
    tasks = {event["args"]["task_id"]: event for event in trace.of("task")}
    drawn, tied = set(), set()
    for event, stages in drawn_frames(trace):
        frame = find_frame(event, truth)
        if not frame:
            yield f"no frame had the id {event['args'].get('frame_id', 0)}"
            continue
        if frame in drawn:
            yield f"{frame} is drawn twice"
        drawn.add(frame)
        if stages and frame in seen:
            yield from check_start(event, frame)
        for stage in (stage for stage in stages if stage["args"]["tie"] == "exact"):
            if stage["args"]["kind"] == "task":
                task = tasks[stage["args"]["task_id"]]
                owner = find_owner(task["args"]["thread"], task["ts"], truth)
                tied.add(owner)
            elif stage["args"]["kind"] == "call":
                owner = find_owner(stage["args"]["thread"], middle(stage), truth) or frame
            else:
                continue
            if owner is not frame:
                yield f"{stage['name']} is tied exactly to {frame}, but belongs to {owner or 'none'}"
    for frame in (frame for frame in seen if frame.finished and not options.guess):
        if frame not in drawn:
            yield f"{frame} is not in the trace"
        elif options.all_exact and frame not in tied:
            yield f"the task of {frame} is not tied exactly"


def check(trace: Trace, report: Json, truth: list[TrueFrame], options: argparse.Namespace) -> Iterator[str]:
    start = trace.start if options.attached else -math.inf
    seen = [frame for frames in by_camera(truth) for frame in split_at_attach(frames, start)[0]]
    if not any(frame.finished for frame in seen):
        yield "no true frame finished, so nothing was checked"
    if options.drops and all(frame.finished for frame in seen):
        yield "no true frame was dropped, so drops were not checked"
    yield from check_report(report, truth, start, options.guess)
    yield from check_ties(trace, truth, seen, options)


def main() -> int:
    options = parse_arguments()
    try:
        trace = read_trace(options.trace)
        report = json.loads(read_text(options.report))
        truth = [TrueFrame(json.loads(line)) for line in read_text(options.truth).splitlines()]
    except (BadFile, ValueError) as error:
        print(f"truth: {error}", file=sys.stderr)
        return 1
    reasons = list(check(trace, report, truth, options))
    for reason in reasons[:REASONS_SHOWN]:
        print(f"truth: {reason}", file=sys.stderr)
    if not reasons:
        print(f"truth: {len(truth)} frames, {sum(not frame.finished for frame in truth)} of them dropped")
    return int(bool(reasons))


if __name__ == "__main__":
    sys.exit(main())
