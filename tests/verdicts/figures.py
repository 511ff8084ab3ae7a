"""Holds each number in a finding against the program's own measurement (see tasks.h)."""
import re
from collections import defaultdict
from statistics import mean

UNITS = {"us": 1e3, "ms": 1e6, "s": 1e9}
NUMBER = r"\d[\d,]*(?:\.\d+)?(?: (?:us|ms|s)\b)?"

# Each {name} is a number, and names the figure that it must match. A number in no phrase is an error.
PHRASES = [
    r"runs at {rate}/s", r"had {results} results? in {length}", r"in use \({in_use} of the {-} that",
    r"its input at {rate}/s", r"(?:comes|a frame) every {frame}", r"with (?:up to )?{spare} to spare",
    r"its {threads} threads", r"\({busy}% busy", r"only {busy}% busy",
    r"spends {outside} of every {cycle}", r"{running_share}% of that on a CPU",
    r"{waiting_share}% waiting for one", r"{asleep_share}% (?:asleep|off the CPU)",
    r"also runs \w+, for {other_models} of every {cycle}", r"runs (?:there |on the BPU )?for {bpu}",
    r"waits {queue} for a core", r"takes {others_busy}% of the BPU", r"reach {-}/s",
    r"awaiting them takes {operators} of every {cycle}", r"the slowest is \w+, at {operators}",
    r"(?:they|result) take {failed_share}% of the time", r"{conversion} of every {cycle} go to scheduling",
    r"spends {conversion} in the runtime", r"its priority is {priority}", r"\(priority {others_priority}\)",
    r"was at {clock} of {highest_clock} MHz", r"hot \({celsius} C\)", r"core {idle_core} is idle",
    r"takes {seen_bpu} there, {times_estimate} times the compiler's estimate of {estimate}",
    r"{leaked} tasks were never released", r"refused {refused} submits?",
    r"come at {submit_rate}/s and complete at {rate}/s",
    r"latency grew from {first_latency} to {last_latency}",
    r"threads wait at least {least_runtime_wait} a task",
    r"takes {hot_code} of those {hot_whole}", r"(?:sleeps|off the CPU|blocked) for {asleep} in",
    r"\([pt]id {-}\)", r"sleeps for {feeder_asleep_share}% of its time", r"needs {frame} for a frame",
    r"on a CPU for {feeder_running_share}% of that", r"waits for a CPU for {feeder_waiting_share}%",
]


def union_length(spans):
    total, reached = 0, 0
    for begin, end in sorted(spans):
        total += max(0, end - max(begin, reached))
        reached = max(reached, end)
    return total


def working_span(task):
    """While a result is ready and not asked for, the time is the caller's."""
    return task["start"], task["done"] if 0 < task["done"] < task["asked"] else task["returned"]


def length_of(tasks):
    return max(task["returned"] for task in tasks) - min(task["start"] for task in tasks)


def time_in(tasks):
    return sum(task["returned"] - task["start"] for task in tasks)


def rate_of(tasks, model):
    """As in the report's table, a task that failed counts too."""
    own = [task for task in tasks if task["model"] == model]
    return len(own) * 1e9 / length_of(own)


def loop_figures(tasks, model):
    """Where the time of the model's threads goes, for one task of the model."""
    by_thread = defaultdict(list)
    for task in tasks:
        by_thread[task["thread"]].append(task)
    loops = [loop for loop in by_thread.values() if any(task["model"] == model for task in loop)]
    if all(len(loop) == 1 for loop in loops):
        loops = [tasks]
    every = [task for loop in loops for task in loop]
    count = sum(task["model"] == model for task in every)
    length = sum(length_of(loop) for loop in loops)
    outside = max(1, length - sum(union_length(map(working_span, loop)) for loop in loops))
    # Between the first and the last of N rounds, there are only N - 1 pauses.
    rounds = sum(task["model"] == every[0]["model"] for task in every) / len(loops)
    missing = outside / max(1, rounds - 1)
    length, outside = length + missing, outside + missing
    running, waiting = (sum(task[key] for task in every) * outside / max(1, outside - missing)
                        for key in ("running", "waiting"))
    # Code that runs while a task does delays nothing.
    shrink = min(1, outside / max(1, running + waiting))
    running, waiting = running * shrink, waiting * shrink
    frames = sum(task["model"] == every[0]["model"] for task in every)
    return {
        "threads": len(loops), "cycle": length / count, "outside": outside / count,
        "hot_code": running / count, "hot_whole": outside / count,
        "asleep": (outside - running - waiting) / count,
        "running_share": 100 * running / outside, "waiting_share": 100 * waiting / outside,
        "asleep_share": 100 * (outside - running - waiting) / outside,
        "frame": length_of(every) / frames,
        "spare": (length_of(every) - time_in(every) - running - waiting) / frames,
        "other_models": time_in(task for task in every if task["model"] != model) / count,
        "failed_share": 100 * time_in(task for task in every if not task["result"]) / length,
    }


def measure(all_tasks, model, cores=1):
    tasks = [task for task in all_tasks if not task["refused"]]
    own = [task for task in tasks if task["model"] == model]
    others = [task for task in tasks if task["model"] != model]
    results = [task for task in own if task["result"]]
    figures = {key: mean(task[key] for task in results)
               for key in ("bpu", "operators", "conversion", "estimate", "priority")}
    seen_bpu = figures["bpu"] + mean(task["queued"] for task in results)
    latencies = [task["result"] - task["start"] for task in results]
    return figures | loop_figures(tasks, model) | {
        "rate": rate_of(tasks, model), "results": len(results),
        "length": length_of(tasks), "in_use": length_of(own),
        "busy": 100 * sum(task["bpu"] for task in tasks) / length_of(tasks) / cores,
        "others_busy": 100 * sum(task["bpu"] for task in others) / length_of(tasks) / cores,
        "others_priority": max((task["priority"] for task in others), default=0),
        # As in the table, a wait for a place in the runtime is scheduling, not a wait for a core.
        "queue": mean(task["queued"] for task in results),
        "runtime_wait": mean(latencies) - seen_bpu - figures["operators"] - figures["conversion"],
        "seen_bpu": seen_bpu, "times_estimate": seen_bpu / figures["estimate"],
        "leaked": sum(not task["released"] for task in own), "refused": len(all_tasks) - len(tasks),
        "submit_rate": (len(own) - 1) * 1e9 / max(1, own[-1]["start"] - own[0]["start"]),
        "first_latency": mean(latencies[:5]), "last_latency": mean(latencies[-5:]),
    }


def measure_feeder(thread, frames):
    """`thread` has the times of the one that feeds the workers."""
    asleep = thread["length"] - thread["running"] - thread["waiting"]
    times = {"running": thread["running"], "waiting": thread["waiting"], "asleep": asleep}
    return {f"feeder_{key}_share": 100 * time / thread["length"] for key, time in times.items()} | {
        "hot_code": thread["running"] / frames, "hot_whole": thread["length"] / frames}


def value_of(text):
    number, _, unit = text.replace(",", "").partition(" ")
    return float(number) * UNITS.get(unit, 1)


def compare(text, figures):
    """Returns each number's name, text and relative error; and the numbers that no phrase explains."""
    errors, explained = [], set()
    for phrase in PHRASES:
        names = re.findall(r"\{([\w-]+)\}", phrase)
        for match in re.finditer(re.sub(r"\{[\w-]+\}", lambda _: f"({NUMBER})", phrase), text):
            for group, name in enumerate(names, 1):
                explained.add(match.start(group))
                if name == "-":
                    continue
                true = figures.get(name.removeprefix("least_"), 0)
                if name.startswith("least_"):
                    true = min(true, value_of(match[group]))
                # A share is printed in whole percent, which is coarse for a small one.
                scale = max(abs(true), 10 if name.endswith(("share", "busy")) else 1)
                errors.append((name, match[group], abs(value_of(match[group]) - true) / scale))
    numbers = re.finditer(rf"(?<![\w.#]){NUMBER}", text)
    return errors, [match[0] for match in numbers if match.start() not in explained]
