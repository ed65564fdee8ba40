"""Time the Python API. runtime.py calls this."""

import csv
import itertools
import json
import sys
import time
from pathlib import Path
from statistics import median

import qiqc

SINGLE_TEXTS = 200


def seconds(model, texts):
    started = time.perf_counter()
    model.predict_proba(texts)
    return time.perf_counter() - started


def main(table, rows_by_export):
    with open(table, encoding="utf-8", newline="") as file:
        questions = [row["question_text"] for row in csv.DictReader(file)]
    figures = {}
    for folder, rows in rows_by_export.items():
        name = Path(folder).name
        model = qiqc.load(folder)
        single_times = [seconds(model, [text]) for text in questions[:SINGLE_TEXTS]]
        figures[f"one text {name}, ms"] = 1000 * median(single_times)
        if rows:
            texts = list(itertools.islice(itertools.cycle(questions), rows))
            figures[f"bulk {name}, rows/s"] = rows / seconds(model, texts)
    print(json.dumps(figures))


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
