"""`qiqc predict` against fastText, from file to file, each in a fresh process and in turn.

    python -m scripts.speed.compact DATA EXPORT [EXPORT ...] [--rows N] [--repeats N] [--fasttext-python PATH]

DATA is a Kaggle-shaped Quora folder. fastText trains on its train.csv, and the rows to score are drawn from its
test.csv. They are real questions, because a tokenizer splits made-up words into several times as many pieces. Neither
program remembers a text that it has seen. The other Python needs `pip install fasttext`.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

FASTTEXT_JOB = Path(__file__).with_name("fasttext_job.py")
DRAW_ROWS = """
import sys, pandas
table, rows, out = sys.argv[1:]
pandas.read_csv(table, dtype=str).sample(int(rows), replace=True, random_state=0).to_csv(out, index=False)
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def cost_of(command):
    """A child's peak memory is at least its parent's, so this process imports nothing large."""
    started = time.monotonic()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {' '.join(map(str, command))}")
    return Cost(time.monotonic() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def main(options, scratch):
    table = scratch / "rows.csv"
    out = scratch / "out.csv"
    classifier = scratch / "fasttext.bin"
    fasttext = [options.fasttext_python, FASTTEXT_JOB]
    cost_of([sys.executable, "-c", DRAW_ROWS, options.data / "test.csv", options.rows, table])
    cost_of([*fasttext, "train", options.data / "train.csv", classifier])

    commands = {"fastText": [*fasttext, "predict", classifier, table, out]}
    for export in options.exports:
        commands[str(export)] = [sys.executable, "-m", "qiqc", "predict", export, table, "--out", out]
    costs = {name: [] for name in commands}
    for _ in range(options.repeats):
        for name, command in commands.items():
            costs[name].append(cost_of(command))

    print(f"| {options.rows:,} rows | Seconds | CPU seconds | Peak MB | Speed against fastText (range) |")
    print("|---|---|---|---|---|")
    for name, runs in costs.items():
        median = Cost(*map(statistics.median, zip(*runs, strict=True)))
        ratios = [rival.seconds / run.seconds for rival, run in zip(costs["fastText"], runs, strict=True)]
        speed = f"{statistics.median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"| {name} | {median.seconds:.1f} | {median.cpu_seconds:.1f} | {median.megabytes:.0f} | {speed} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("exports", type=Path, nargs="+")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--fasttext-python", default=sys.executable)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
