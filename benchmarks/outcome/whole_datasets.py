"""What the outcome adds to `goodtake check` on untouched real datasets: new flags, and the time of --vision.

python -m benchmarks.outcome.whole_datasets [FOLDER ...] [--repeats N]
"""

import argparse
import json
import resource
import statistics
import subprocess
import sys
import time
from collections import Counter

from benchmarks.checks.sets import folder_named
from goodtake.cli.console import table
from goodtake.qa.findings import NEAR_DUPLICATE_CHECK, OUTCOME_CHECK, OUTLIER_CHECK

_FOLDERS = ("g1-bottle-v21", "cr5-banana-v21", "bi-so101-tape-v21", "g1-100", "cr5-81", "open50", "cloth")


def timed_check(folder, *options):
    """The episodes that the command reports, its time, and the CPU time of it and its workers."""
    command = [sys.executable, "-c", "from goodtake.cli.main import main; main()", "check", folder, "--json"]
    began_s, used_s = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    done = subprocess.run([*command, *options], capture_output=True, check=False)
    cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used_s
    return json.loads(done.stdout)["episodes"], time.perf_counter() - began_s, cpu_s


def found(episodes):
    """The outcomes, the episodes that only the outcome flags, and the counts of the two remarks."""
    outcomes = Counter(each["outcome"] for each in episodes)
    remarks = Counter(finding["check"] for each in episodes for finding in each["findings"])
    newly_flagged = [
        each["index"]
        for each in episodes
        if {finding["check"] for finding in each["findings"] if finding["verdict"] != "pass"}
        == {OUTCOME_CHECK}
    ]
    counts = " / ".join(str(outcomes[each]) for each in ("success", "failure", "unknown"))
    return counts, str(newly_flagged), remarks[NEAR_DUPLICATE_CHECK], remarks[OUTLIER_CHECK]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="*", default=_FOLDERS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments, rows = parser.parse_args(), []
    for name in filter(folder_named, arguments.folders):
        folder = folder_named(name)
        pairs = [(timed_check(folder), timed_check(folder, "--vision")) for _ in range(arguments.repeats)]
        for how, runs in zip(("base", "--vision"), zip(*pairs, strict=True), strict=True):
            seconds = (f"{statistics.median(run[at] for run in runs):.1f}" for at in (1, 2))
            rows.append((name, how, *found(runs[0][0]), *seconds))
    headings = "Dataset", "", "Success / failure / unknown", "Newly flagged", "Near-duplicates", "Outliers"
    print(table((*headings, "Time, s", "CPU, s"), rows))


if __name__ == "__main__":
    main()
