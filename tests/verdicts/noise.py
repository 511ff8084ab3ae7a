#!/usr/bin/env python3
"""Captures the same programs again and again, so any change beyond the noise of `diff` is a false alarm."""
import argparse
import itertools
import json
import os
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from run import SCENARIOS, Run

LOADS = ("camera", "boxes", "shared-core")
RUNS = 8
MOST_FALSE_ALARMS = 0.05


def compare_runs(run):
    """Yields each figure's key, its noise, and whether its change was within that."""
    for number in range(RUNS):
        run.finding("agent")
        (run.folder / "agent.json").rename(run.folder / f"{number}.json")
    for old, new in itertools.combinations(range(RUNS), 2):
        diff = json.loads(run.execute(run.options.tracer, "diff", "--json", f"{old}.json", f"{new}.json"))
        for prefix, tables in (("", diff["models"] + [diff["capture"]]), ("frames: ", diff["frames"])):
            for table in tables:
                for key, percent in table.get("noise_percent", {}).items():
                    yield prefix + key, percent, key in table["within_noise"]


def main():
    options = argparse.Namespace(build=Path(sys.argv[1]), tracer=os.environ["BPUTRACED"], seconds="3")
    results = defaultdict(list)
    for scenario in SCENARIOS:
        if scenario.name in LOADS:
            with tempfile.TemporaryDirectory() as folder:
                for key, percent, is_within in compare_runs(Run(scenario, Path(folder), options)):
                    results[key].append((percent, is_within))

    results["all"] = sum(results.values(), [])
    print(f"{'figure':<26} {'changes':>8} {'beyond the noise':>17} {'median noise':>13}")
    for key, changes in results.items():
        beyond = sum(not is_within for _, is_within in changes) / len(changes)
        noise = median(percent for percent, _ in changes)
        print(f"{key:<26} {len(changes):>8} {beyond:>17.1%} {noise:>12.1f}%")
    return 0 if beyond <= MOST_FALSE_ALARMS else 1


if __name__ == "__main__":
    sys.exit(main())
