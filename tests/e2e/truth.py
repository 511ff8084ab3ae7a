#!/usr/bin/env python3
"""Checks a trace against the simulator's record of what really happened.

Exit status: 0 if the trace is right, 1 if not (the reasons go to standard error), 2 for wrong usage.
"""

import argparse
import json
import sys
from collections import Counter
from pathlib import Path

import truth_checks as checks
from truth_files import BadFile, Json, Trace, TrueTask, read_trace, read_truth
from truth_incidents import check_incidents
from truth_match import match_tasks
from truth_timing import check_timing, timing_errors

REASONS_SHOWN = 8  # of each check


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("truth", type=Path, nargs="+", help="one for each traced program")
    parser.add_argument("--max-wrong", type=float, default=0, metavar="PCT",
                        help="the share of FCs that may have the wrong task or none (0)")
    parser.add_argument("--all-exact", action="store_true", help="every pairing must be exact")
    parser.add_argument("--after", type=int, default=0, metavar="N",
                        help="with --all-exact, excuse the first N tasks of each process")
    parser.add_argument("--times", action="store_true", help="the median error of each time must be small")
    parser.add_argument("--report", type=Path, metavar="JSON", help="each incident in it must be true")
    parser.add_argument("--ignore-others", action="store_true",
                        help="pass over processes that are in no truth file")
    parser.add_argument("--json", action="store_true", help="print counts and errors of timing")
    return parser.parse_args()


def summarize(expected: list[TrueTask], calls: checks.CallCounts, errors: Json) -> Json:
    found = [task.events[0]["args"] for task in expected if task.events]
    return {
        "tasks": len(expected),
        "found": len(found),
        "statuses": Counter(args.get("status", "absent") for args in found),
        "pairings": Counter(args.get("pairing", "absent") for args in found),
        "fcs": calls.total,
        "wrong_fcs": calls.wrong,
        "unpaired_fcs": calls.unpaired,
        "wrong_percent": round(calls.bad_percent, 3),
        "errors": errors,
    }


def compare(trace: Trace, truth: list[TrueTask], options: argparse.Namespace) -> tuple[Json, list[list[str]]]:
    """Returns the summary, and each check's reasons for failing."""
    reasons = [list(checks.check_rows(trace))]
    if options.ignore_others:
        pids = {task["pid"] for task in truth}
        trace = Trace(trace.start, trace.end, [event for event in trace.slices if event["pid"] in pids])
    events = trace.of("task")
    strays = match_tasks(events, truth)
    calls = checks.CallCounts()
    reasons += [
        list(checks.check_tasks(trace, truth)),
        list(checks.check_strays(trace, truth, strays)),
        list(checks.check_task_ids(events)),
        list(checks.check_parts(events)),
        list(checks.check_calls(trace, truth, calls)),
    ]
    if options.all_exact:
        reasons.append(list(checks.check_all_exact(trace, truth, options.after)))
    if calls.bad_percent > options.max_wrong:
        reasons.append([f"of {calls.total} FCs, {calls.wrong} have the wrong task and {calls.unpaired} none: "
                        f"{calls.bad_percent:.2f}%, over {options.max_wrong:g}%"])
    expected = [task for task in truth if checks.is_expected(task, trace)]
    if not expected:
        reasons.append(["no true task lies inside the capture, so nothing was checked"])
    errors = timing_errors(trace, expected)
    if options.times:
        reasons.append(list(check_timing(errors)))
    if options.report:
        reasons.append(list(check_incidents(json.loads(options.report.read_text()), truth)))
    return summarize(expected, calls, errors), reasons


def main() -> int:
    options = parse_arguments()
    try:
        trace = read_trace(options.trace)
        truth = [task for path in options.truth for task in read_truth(path)]
    except BadFile as error:
        print(f"truth: {error}", file=sys.stderr)
        return 1
    summary, reasons = compare(trace, truth, options)
    for group in reasons:
        for reason in group[:REASONS_SHOWN]:
            print(f"truth: {reason}", file=sys.stderr)
        if len(group) > REASONS_SHOWN:
            print(f"truth: ... and {len(group) - REASONS_SHOWN} more from that check", file=sys.stderr)
    if options.json:
        print(json.dumps(summary))
    elif not any(reasons):
        print(f"truth: {summary['tasks']} tasks and {summary['fcs']} FCs checked")
    return int(any(reasons))


if __name__ == "__main__":
    sys.exit(main())
