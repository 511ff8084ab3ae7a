#!/usr/bin/env python3
"""Tests the judges: that the simulator does what it is told, and that the checker notices each fault.

SIM names the simulator's folder; the default is build/sim.
"""

import gzip
import json
import os
import signal
import subprocess
import sys
import tempfile
import unittest
from collections import Counter
from pathlib import Path

from truth_files import PARTS, Json, TrueTask, read_truth
from truth_incidents import check_incidents
from truth_timing import TASK_TIMES

HERE = Path(__file__).resolve().parent
SIM = Path(os.environ.get("SIM", HERE.parents[1] / "build/sim"))
RUNTIMES = ("dnn1", "ucp", "ucp-later")
QUICK = "--model a=bpu:200us,cpu:20us,bpu:50us,bpu:50us --tasks 40"


def perfect_trace(truth: list[TrueTask]) -> list[Json]:
    def bar(category: str, name: str, pid: int, row: int, start: float, end: float, args: Json) -> Json:
        return {"ph": "X", "cat": category, "name": name, "pid": pid, "tid": row, "ts": start,
                "dur": round(end - start, 3), "args": args}

    last = max(task.end for task in truth if task.released) + 1e6
    events: list[Json] = [{"ph": "i", "cat": "meta", "name": "capture_start", "ts": 0},
                          {"ph": "i", "cat": "meta", "name": "capture_end", "ts": last}]
    for number, task in enumerate(truth):
        name = task.name.decode(errors="replace")
        args = {key: task[key] for key in ("thread", "status", *TASK_TIMES) if key in task.facts}
        args |= {"task_id": number, "pairing": "exact"}
        events.append(bar("task", name, task["pid"], 2 * number, task.begin, min(task.end, last), args))
        for call in task["fcs"]:
            args = {"task_id": number, "core": call["core"]}
            events.append(bar("fc", "ExecuteFC", task["pid"], 2 * number + 1, call["handover_us"],
                              call["end_us"], args))
            events.append(bar("bpu", name, 0, call["core"], call["start_us"], call["end_us"],
                              args | {"pid": task["pid"]}))
        for step in task["cpu_ops"]:
            if "end_us" in step:
                events.append(bar("cpu_op", step["name"], task["pid"], 2 * number + 1, step["start_us"],
                                  step["end_us"], {"task_id": number}))
    return events


class Case(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, runtime: str, options: str, name: str = "app") -> "subprocess.Popen[str]":
        command = [str(SIM / runtime / "app"), "--truth", f"{self.folder}/{name}.truth", *options.split()]
        plugin = {"HB_DNN_PLUGIN_PATH": str(SIM / "dnn1/libplugin.so")}
        app = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | plugin)
        self.addCleanup(app.kill)
        return app

    def finish(self, app: "subprocess.Popen[str]", name: str = "app") -> list[TrueTask]:
        last_line = app.communicate(timeout=30)[0].splitlines()[-1]
        self.totals = dict(pair.split("=") for pair in last_line.split())
        self.assertEqual(app.returncode, 0)
        return [task for task in read_truth(self.folder / f"{name}.truth") if task["kind"] != "load"]

    def simulate(self, runtime: str, options: str) -> list[TrueTask]:
        return self.finish(self.start(runtime, options))

    def check(self, trace: list[Json] | bytes, *options: str) -> "subprocess.CompletedProcess[str]":
        path = self.folder / "trace"
        path.write_bytes(trace if isinstance(trace, bytes) else json.dumps(trace).encode())
        command = [sys.executable, "-B", str(HERE / "truth.py"), str(path)]
        command += [*map(str, self.folder.glob("*.truth")), *options]
        return subprocess.run(command, capture_output=True, text=True)

    def assert_passes(self, trace: list[Json] | bytes, *options: str) -> None:
        result = self.check(trace, *options)
        self.assertEqual((result.returncode, result.stderr), (0, ""))


class Simulator(Case):
    def test_every_way_to_call_gives_the_same_results(self) -> None:
        ways = ["", "--threads 8 --cores 2", "--in-flight 20 --custom-ids falling", "--callback",
                "--waiter --in-flight 3", "--assign 0+0/resize", "--dlopen 0", "--main-exits --from-memory",
                "--timeout 1 --plant slow-segment%9:3ms", "--threads 2 --priority 0,255 --jitter 50 --image"]
        checksums = set()
        for runtime in RUNTIMES:
            for way in [*ways, "--roi 3 --x3 --forward-ctrl null" if runtime == "dnn1" else "--sync"]:
                with self.subTest(runtime=runtime, way=way):
                    truth = self.simulate(runtime, f"{QUICK} {way}")
                    self.assertEqual([task["status"] for task in truth], ["ok"] * 40)
                    self.assert_passes(perfect_trace(truth), "--all-exact")
                    checksums.add(self.totals["checksum"])
        self.assertEqual(len(checksums), 1)

    def test_a_planted_delay_lands_in_its_part(self) -> None:
        plants = [("slow-segment", "bpu_us"), ("slow-operator", "cpu_us"), ("stall", "schedule_us"),
                  ("late", "late_us"), ("slow-wake", "pickup_us")]
        options = " ".join(f"--plant {kind}@{i + 1}:20ms" for i, (kind, _) in enumerate(plants))
        for runtime in RUNTIMES:
            tasks = self.simulate(runtime, f"{QUICK} {options} --plant gap@9:20ms")
            truth = {task["number"]: task for task in tasks}
            for i, (_, part) in enumerate(plants):
                self.assertGreaterEqual(truth[i + 1][part], 20000, (runtime, part))
            self.assertGreaterEqual(truth[9].begin - truth[8].end, 20000)

    def test_statuses(self) -> None:
        options = ("--model a=bpu:100us,Plugin:0 --tasks 7 --plant error@1 --plant throw@2 --plant refuse@3 "
                   "--plant bad-core@4 --timeout 200 --after-timeout release --plant slow-segment@6:300ms "
                   "--plant cancel@7:0 --plant stall@7:100ms")
        for runtime in RUNTIMES:
            failed = "RUN_TASK_FAILED" if runtime == "dnn1" else "TASK_RUN_FAILED"
            truth = sorted(self.simulate(runtime, options), key=lambda task: task.begin)
            self.assertEqual([task["status"] for task in truth],
                             [failed] * 2 + ["INVALID_ARGUMENT"] * 2 + ["ok", "timeout", "cancelled"])
            self.assert_passes(perfect_trace(truth))

    def test_only_32_tasks_live(self) -> None:
        for runtime in RUNTIMES:
            statuses = Counter(task["status"] for task in self.simulate(runtime, f"{QUICK} --plant leak%1"))
            self.assertEqual(sorted(statuses.values()), [8, 32])

    def test_rounds_and_forks(self) -> None:
        for runtime in RUNTIMES:
            truth = self.simulate(runtime, f"{QUICK} --fork 2 --rounds 2 --dlopen 0 --plant error@40")
            self.assertEqual(Counter(task.name for task in truth), {b"a": 80, b"a_2": 80})
            self.assert_passes(perfect_trace(truth))

    def test_processes_share_a_core(self) -> None:
        apps = [self.start(runtime, f"{QUICK} --bpu {self.folder}/bpu", runtime) for runtime in RUNTIMES]
        truth = [task for app, name in zip(apps, RUNTIMES) for task in self.finish(app, name)]
        self.assert_passes(perfect_trace(truth))

    def test_a_stuck_task_does_not_prevent_the_end(self) -> None:
        app = self.start("ucp", "--wait --threads 2 --duration 0.3 --plant stuck@1")
        assert app.stdout
        self.assertEqual(app.stdout.readline(), "ready\n")
        app.send_signal(signal.SIGUSR1)
        self.assertEqual([task["number"] for task in self.finish(app) if task["status"] == "partial"], [1])


class Checker(Case):
    def setUp(self) -> None:
        super().setUp()
        self.trace = perfect_trace(self.simulate("dnn1", r"--model q\x22\x0a\xc3=bpu:100us --tasks 20"))
        self.tasks, self.calls, self.cores = (
            [event for event in self.trace if event["cat"] == category] for category in ("task", "fc", "bpu"))

    def assert_fails(self, reason: str, *options: str) -> None:
        result = self.check(self.trace, *options)
        self.assertEqual(result.returncode, 1)
        self.assertIn(reason, result.stderr)

    def test_gzip_without_a_closing_bracket(self) -> None:
        self.assert_passes(gzip.compress(json.dumps(self.trace)[:-1].encode() + b",\n"))

    def test_missing_task(self) -> None:
        self.trace.remove(self.tasks[3])
        self.assert_fails("is missing")

    def test_repeated_task(self) -> None:
        self.trace.append(self.tasks[3])
        self.assert_fails("appears 2 times")

    def test_invented_task(self) -> None:
        self.trace.append(self.tasks[3] | {"ts": 5, "args": {"task_id": 99, "status": "partial"}})
        self.assert_fails("is invented")

    def test_wrong_name(self) -> None:
        self.tasks[3]["name"] = "images"
        self.assert_fails("is named 'images'")

    def test_wrong_status(self) -> None:
        self.tasks[3]["args"]["status"] = "partial"
        self.assert_fails("has status partial")

    def test_parts_that_do_not_add_up(self) -> None:
        self.tasks[3]["args"]["bpu_us"] += 1
        self.assert_fails("the parts add up to")

    def test_overlap_on_a_row(self) -> None:
        self.calls[3] |= {"tid": self.tasks[3]["tid"], "dur": 1e7}
        self.assert_fails("overlaps")

    def test_nesting_on_a_core(self) -> None:
        self.cores[3]["dur"] = 1e7
        self.assert_fails("overlaps")

    def test_a_wrong_call_may_be_a_guess_but_not_exact(self) -> None:
        self.calls[3]["args"]["task_id"] = self.tasks[4]["args"]["task_id"]
        self.assert_fails("is exact, but", "--max-wrong", "100")
        self.tasks[4]["args"]["pairing"] = "order"
        self.assert_fails("1 have the wrong task")
        self.assert_fails("not exact", "--max-wrong", "5", "--all-exact", "--after", "4")
        self.assert_passes(self.trace, "--max-wrong", "5", "--all-exact", "--after", "5")

    def test_missing_call(self) -> None:
        self.trace.remove(self.calls[3])
        self.assert_fails("and 1 none")

    def test_a_task_cut_by_the_start_is_partial(self) -> None:
        self.trace[0]["ts"] = self.tasks[0]["ts"] = self.cores[0]["ts"] + 1
        self.tasks[0]["args"] = {"task_id": 0, "status": "partial"}
        self.assert_passes(self.trace)

    def test_an_empty_capture_proves_nothing(self) -> None:
        self.trace = [self.trace[0], self.trace[1] | {"ts": 1}]
        self.assert_fails("nothing was checked")

    def test_errors_of_timing(self) -> None:
        for task in self.tasks[:5]:
            task["args"]["start_us"] += 7
        errors = json.loads(self.check(self.trace, "--json").stdout)["errors"]
        self.assertEqual(errors["start_us"], {"median": 0, "p90": 7})

    def test_times_must_be_right_for_most_tasks(self) -> None:
        for task in self.tasks[:10]:
            task["args"]["start_us"] += 100
        self.assert_passes(self.trace, "--times")
        self.tasks[10]["args"]["start_us"] += 100
        self.assert_fails("start_us is off by 100 us", "--times")

    def test_slices_at_the_wrong_time(self) -> None:
        for event in self.cores:
            event["ts"] -= 400
        self.assert_fails("bpu start is off by 400 us", "--times")

    def test_a_time_that_is_left_out_is_not_right(self) -> None:
        for event in self.cores:
            self.trace.remove(event)
        self.assert_fails("bpu end is missing", "--times")


class Incidents(unittest.TestCase):
    def reasons(self, cause: str, **changes: float | str) -> list[str]:
        """For an incident in the last of 20 like tasks, which has these changes."""
        truth = [TrueTask({"kind": "inference", "number": n, "pid": 1, "thread": 1, "models": ["m"],
                           "begin_us": n * 5000, "start_us": n * 5000, "submitted_us": n * 5000,
                           "status": "ok", "latency_us": 4000, **dict.fromkeys(PARTS, 0), "bpu_us": 4000},
                          [{"args": {"task_id": n}}]) for n in range(20)]
        truth[-1].facts |= changes
        if changes.get("status"):
            del truth[-1].facts["latency_us"]
        incident = {"pid": 1, "task_id": 19, "cause": cause, "text": ""}
        return list(check_incidents({"incidents": [incident]}, truth))

    def test_none_is_true_of_a_usual_task(self) -> None:
        for cause in ("bpu", "cpu", "queue", "schedule", "pickup", "gap", "error"):
            self.assertEqual(len(self.reasons(cause)), 1, cause)

    def test_what_happened_is_true(self) -> None:
        self.assertEqual(self.reasons("cpu", cpu_us=12000), [])
        self.assertEqual(self.reasons("gap", submitted_us=130000), [])
        self.assertEqual(self.reasons("error", status="timeout"), [])

    def test_a_small_delay_or_another_cause_is_not(self) -> None:
        self.assertEqual(len(self.reasons("cpu", cpu_us=3000)), 1)
        self.assertEqual(len(self.reasons("bpu", queue_us=50000)), 1)


if __name__ == "__main__":
    unittest.main()
