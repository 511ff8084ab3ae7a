#!/usr/bin/env python3
"""Prints a log in the shape of the vendor's tracing, of a workload whose every time is known.

Each thread submits a task, waits for it and rests. A task is one segment on a first-in, first-out
core, and then one CPU operator. Task numbers count from 1. Times are microseconds.
"""
import argparse
import heapq
import json
import random
import sys
from typing import Iterator, NamedTuple

BEGINNING = 50_000_000  # 14:02:00 on 1 March
SCHEDULE, OPERATOR, WAKE, RELEASE = 100, 200, 50, 20


class Task(NamedTuple):
    pid: int
    number: int
    thread: int
    submit: int
    handover: int
    fc_end: int
    done: int


def simulate(options: argparse.Namespace) -> Iterator[Task]:
    chance = random.Random(1)
    threads = [(BEGINNING + options.delay + 7 * i, options.pid + 1 + i) for i in range(options.threads)]
    core_free = 0
    for number in range(1, options.tasks + 1):
        submit, thread = threads[0]
        length = options.bpu + chance.randint(0, options.jitter)
        length += options.slow_by if number % options.slow_every == 0 else 0
        core_free = max(core_free, submit + SCHEDULE) + length
        done = core_free + OPERATOR
        yield Task(options.pid, number, thread, submit, submit + SCHEDULE, core_free, done)
        heapq.heapreplace(threads, (done + WAKE + options.rest, thread))


def time_of_day(time: int) -> tuple[str, int]:
    seconds, milliseconds = divmod((time - BEGINNING) // 1000, 1000)
    minutes = 14 * 60 + 2 + seconds // 60
    return f"{minutes // 60:02}:{minutes % 60:02}:{seconds % 60:02}", milliseconds


def dnn1_lines(task: Task, name: str) -> Iterator[str]:
    events = [("TaskSubmit", "i", task.submit), ("UserCallWait", "i", task.submit + 10),
              ("ExecuteFC", "B", task.handover), ("ExecuteFC", "E", task.fc_end),
              ("Softmax", "B", task.fc_end), ("Softmax", "E", task.done),
              ("TaskRelease", "E", task.done + WAKE + RELEASE)]
    for event, phase, time in events:
        handover, fc_end, done = (then * (then <= time) for then in (task.handover, task.fc_end, task.done))
        clock, milliseconds = time_of_day(time)
        yield (f'[D][DNN][trace.cpp:1](2026-03-01,{clock}.{milliseconds}.0) [Trace] {{"args":[{{"core_id":0,'
               f'"current_fcs_core_id":{int(handover > 0)},"custom_id":{task.number},'
               f'"desc":"{"" if event == "TaskRelease" else name}","estimate execute time":1900,'
               f'"execute fc time":{fc_end},"finish task time":{done},"priority":0,"schedule start time":0,'
               f'"submit fc time":{handover},"submit task time":{task.submit},"task_id":{task.number}}}],'
               f'"name":"{event}","ph":"{phase}","pid":{task.pid},"tid":{task.number},"ts":{time}}}\n')


def ucp_lines(task: Task, name: str) -> Iterator[str]:
    request = f',"priority":0,"custom_id":{task.number},"est_exe_time":1900,"desc":"{name}"'
    segment, operator = ',"core":0,"op_type":"DNNBpuFusionOp"', ',"core":0,"op_type":"DNNCpuOp"'
    handle, caller, result = f',"hw_task_id":{task.number}', task.thread, task.done + WAKE
    events = [("hbDNNInferV2", "B", task.submit - 5, caller, ""),
              ("hbDNNInferV2", "E", task.submit - 1, caller, ""),
              ("hbUCPSubmitTask", "B", task.submit, caller, ""),
              ("hbUCPSubmitTask", "E", task.submit + 9, caller, ""),
              (name + "::Wait", "B", task.submit + 10, caller, ""),
              ("SubmitOp", "I", task.handover - 4, caller, segment),
              ("OpInfer", "B", task.handover - 2, task.pid + 100, segment),
              ("OpInfer", "E", task.handover, task.pid + 100, handle),
              ("OpFnish", "I", task.fc_end, task.pid + 101, segment + handle),
              ("OpInfer", "B", task.fc_end, task.pid + 102, operator),
              ("OpInfer", "E", task.done, task.pid + 102, ""),
              ("TaskSetDone", "I", task.done, task.pid + 102, ""),
              (name + "::Wait", "E", result, caller, ""),
              ("hbUCPReleaseTask", "B", result + 1, caller, ""),
              ("hbUCPReleaseTask", "E", result + RELEASE, caller, "")]
    for event, phase, time, thread, more in events:
        clock, milliseconds = time_of_day(time)
        yield (f'\033[37m[T][{thread}][03-01][{clock}:{milliseconds:03}][op.cpp:1][app][UCPT] '
               f'{{"name":"{event}","ph":"{phase}","ts":{time},"pid":{task.pid},"tid":{task.number},'
               f'"args":{{"thid":{thread}{request}{more}}}}}\033[m\n')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generation", choices=["dnn1", "ucp"])
    parser.add_argument("--name", default="net", help="a # in it stands for the task's number")
    parser.add_argument("--pid", type=int, default=4000)
    parser.add_argument("--delay", type=int, default=0, help="before the first task")
    parser.add_argument("--tasks", type=int, default=200)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--bpu", type=int, default=2000, help="a segment's length")
    parser.add_argument("--jitter", type=int, default=0, help="add up to this to it")
    parser.add_argument("--rest", type=int, default=100, help="from a result to the next submit")
    parser.add_argument("--slow-every", type=int, default=sys.maxsize, metavar="N", help="plant in each Nth")
    parser.add_argument("--slow-by", type=int, default=80_000)
    options = parser.parse_args()
    lines = dnn1_lines if options.generation == "dnn1" else ucp_lines
    name = json.dumps(options.name, ensure_ascii=False)[1:-1]
    print("[UCPT]: log level = 0" if options.generation == "ucp" else "[DNN] Runtime version = 1")
    for task in simulate(options):
        sys.stdout.writelines(lines(task, name.replace("#", str(task.number))))


if __name__ == "__main__":
    main()
