#!/usr/bin/env python3
"""Tests that the simulated pipeline does what it is told, and that the checker of frames notices each fault.

SIM names the simulator's folder; the default is build/sim.
"""

import json
import subprocess
import unittest
from statistics import mean, median

from truth_files import Json
from truth_frames import TrueFrame, by_camera
from truth_test import HERE, SIM, Case

QUICK = "--rate 200 --readout 1ms --frames 30 --prepare 0 --model m=bpu:1ms"


def perfect_pipeline(frames: list[TrueFrame]) -> Json:
    latencies = [frame.latency for frame in frames if frame.finished]
    source = "marks" if any("mark" in frame.facts for frame in frames) else "camera"
    return {"name": "camera", "source": source, "tie": "exact",
            "count": len(latencies), "dropped": len(frames) - len(latencies),
            "latency_us": {"p50": median(latencies), "mean": mean(latencies)},
            "stages": [{"mean": mean(latencies) / 4}, {"mean": mean(latencies) * 3 / 4}]}


def perfect_trace(truth: list[TrueFrame]) -> list[Json]:
    def bar(category: str, row: int, start: float, end: float, **args: object) -> Json:
        return {"ph": "X", "cat": category, "name": "x", "pid": 1, "tid": row, "ts": start,
                "dur": end - start, "args": args}

    events: list[Json] = [{"ph": "i", "cat": "meta", "name": "capture_start", "ts": 0}]
    for row, frame in enumerate(frame for frame in truth if frame.finished):
        events.append(bar("frame", row, frame.start, frame.facts["end_us"], frame_id=frame.id))
        for step in (step for step in frame.facts["steps"] if step["name"] != "get"):
            times = step["begin_us"], step["end_us"]
            args = {"frame_id": frame.id, "tie": "exact", "thread": step["thread"]}
            if step["name"] == "task":
                events.append(bar("task", row, *times, task_id=row, thread=step["thread"]))
                events.append(bar("frame", row, *times, kind="task", task_id=row, **args))
            else:
                events.append(bar("frame", row, *times, kind="call", **args))
    return events


class PipelineCase(Case):
    def record(self, options: str, runtime: str = "dnn1") -> list[TrueFrame]:
        command = [str(SIM / runtime / "pipeline"), "--truth", "app.truth", *f"{QUICK} {options}".split()]
        self.assertIn(" wrong=0 ", subprocess.check_output(command, cwd=self.folder, text=True, timeout=60))
        return [TrueFrame(json.loads(line)) for line in (self.folder / "app.truth").read_text().splitlines()]


class Pipeline(PipelineCase):
    def test_each_frame_is_finished_or_dropped_once(self) -> None:
        for runtime, options, where in (("dnn1", "--board x3 --load behind", "driver"),
                                        ("dnn1", "--board x5-2024 --load queue --buffers 40", "queue"),
                                        ("ucp", "--board v4l2 --load marks --buffers 40", "queue"),
                                        ("ucp", "--load pool --buffers 40 --ion-limit 2000000", "memory")):
            with self.subTest(options):
                truth = self.record(options, runtime)
                self.assertEqual(sorted(frame.number for frame in truth), list(range(1, len(truth) + 1)))
                self.assertEqual({frame.facts.get("dropped") for frame in truth}, {None, where})

    def test_the_ids_of_an_x3_wrap(self) -> None:
        truth = self.record("--board x3 --load camera --buffers 40 --first-id 65535")
        self.assertEqual([frame.id for frame in truth[:3]], [65535, 0, 1])

    def test_one_frame_is_made_late(self) -> None:
        (late,) = [frame for frame in self.record("--late 5:80ms") if "late" in frame.facts]
        self.assertGreater(late.latency, 80000)


class Checker(PipelineCase):
    def prepare(self, options: str) -> None:
        truth = self.record(options)
        self.events = perfect_trace(truth)
        self.pipelines = [perfect_pipeline(frames) for frames in by_camera(truth)]
        self.assertEqual(self.reasons("--all-exact"), "")

    def reasons(self, *options: str) -> str:
        (self.folder / "trace.json").write_text(json.dumps(self.events))
        (self.folder / "report.json").write_text(json.dumps({"frames": self.pipelines}))
        command = [str(HERE / "truth_frames.py"), "trace.json", "report.json", "app.truth", *options]
        result = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        self.assertEqual(result.returncode, 1 if result.stderr else 0)
        return result.stderr

    def stages(self, kind: str | None) -> list[Json]:
        return [bar for bar in self.events if bar["cat"] == "frame" and bar["args"].get("kind") == kind]

    def test_wrong_figures(self) -> None:
        self.prepare("--load marks --postprocess 10ms")
        pipeline = self.pipelines[0]
        pipeline["count"] += 1
        pipeline["dropped"] -= 1
        pipeline["source"] = "loop"
        pipeline["latency_us"]["p50"] *= 2
        pipeline["stages"][0]["mean"] += 10
        self.assertRegex(self.reasons("--drops"), "(?s)source is loop.*count is.*dropped is.*add up.*median")
        self.assertIn("tie is exact, but really order", self.reasons("--guess"))

    def test_the_limit_of_the_latency(self) -> None:
        self.prepare("--frames 3 --buffers 10")
        true = self.pipelines[0]["latency_us"]["p50"]
        for factor, is_right in ((0.94, False), (0.96, True), (1.04, True), (1.06, False)):
            self.pipelines[0]["latency_us"]["p50"] = true * factor
            self.assertEqual(self.reasons() == "", is_right)
        self.assertIn("drops were not checked", self.reasons("--drops"))

    def test_a_wrong_tie_passes_only_as_a_guess(self) -> None:
        self.prepare("--load media --frames 3")
        first, second = self.stages("task")[:2]
        first["args"]["task_id"] = second["args"]["task_id"]
        self.assertIn("tied exactly to frame 1 of camera 0, but belongs to frame 2", self.reasons())
        first["args"]["tie"] = "order"
        self.assertEqual(self.reasons(), "")
        self.assertIn("task of frame 1 of camera 0 is not tied exactly", self.reasons("--all-exact"))

    def test_a_call_of_another_frame(self) -> None:
        self.prepare("--load media --frames 3")
        call = self.stages("call")[-1]
        call["tid"] = 0
        self.stages(None)[0]["dur"] += 1e9
        self.assertIn("tied exactly to frame 1 of camera 0, but belongs to frame 3", self.reasons())

    def test_cameras_that_are_mixed_up(self) -> None:
        self.prepare("--load two-cameras --frames 6 --buffers 10")
        first, second = [stage for stage in self.stages("task") if stage["args"]["frame_id"] == 2]
        first["args"]["task_id"] = second["args"]["task_id"]
        self.assertRegex(self.reasons(), "to frame 2 of camera ., but belongs to frame 2 of camera .")
        self.pipelines.pop()
        self.assertIn("2 cameras ran", self.reasons())

    def test_frames_that_are_missing_invented_moved_or_doubled(self) -> None:
        self.prepare("--frames 3")
        first, second, third = self.stages(None)
        first["args"]["frame_id"] = 99
        second["ts"] -= 1000
        second["dur"] += 1000
        self.events.append(third)
        self.assertRegex(self.reasons(), "(?s)id 99.*2 .* starts -1000.*3 .* twice.*frame 1 .* not in")

    def test_only_frames_on_their_way_at_the_attach_are_uncertain(self) -> None:
        self.prepare("--frames 6 --buffers 10")
        self.events[0]["ts"] = self.stages("task")[2]["ts"]
        self.assertIn("count is 6, but really 2 to 4", self.reasons("--attached"))


if __name__ == "__main__":
    unittest.main()
