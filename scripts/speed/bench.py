"""Time qiqc against the stock Keras recipes. docs/performance.md explains each line.

The machine's speed drifts, so every figure is a ratio to a baseline that ran beside it.
"""

import argparse
import contextlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from functools import cached_property, partial
from pathlib import Path
from statistics import median

from scripts import load

CHECKOUT = Path(__file__).parents[2]
# Rows, their mean length in words, and classes.
SHAPES = {"tickets.xlsx": (800, 12, 6), "reviews.parquet": (25_000, 230, 2), "catalogue.jsonl": (120_000, 8, 200)}


class Bench:
    def __init__(self, folder, rounds):
        self.folder, self.rounds, self.work = folder, rounds, folder / "work"
        folder.mkdir(parents=True, exist_ok=True)

    @cached_property
    def full(self):
        """The load of the competition's size, written once."""
        full = self.folder / "full"
        if not (full / "made").exists():
            load.write_tables(full, load.TRAIN_ROWS, load.TEST_ROWS)
            load.write_vectors(full, load.VECTOR_LINES)
            (full / "made").touch()
        return full

    def timed(self, *arguments):
        """A whole Python process: its seconds, peak GB and last line of output as JSON."""
        with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as log:
            started = time.monotonic()
            process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=out, stderr=log, cwd=self.folder)
            _, status, usage = os.wait4(process.pid, 0)
            seconds = time.monotonic() - started
            out.seek(0), log.seek(0)
            if status:
                sys.exit(log.read())
            last = ["", *out.read().splitlines()][-1]
        return {"s": seconds, "GB": usage.ru_maxrss / 1e6, "json": json.loads(last) if last.startswith("{") else None}

    def qiqc(self, *arguments, forget=()):
        for stage in forget:
            shutil.rmtree(self.work / stage, ignore_errors=True)
        return self.timed("-m", "qiqc", *arguments, "--work", self.work, "--json")

    def stock(self, *arguments):
        return self.timed("-m", "scripts.speed.stock", *arguments)

    def against(self, title, ours, theirs):
        pairs = [(ours(), theirs()) for _ in range(self.rounds)]
        show(title, *zip(*pairs, strict=True))

    def prepare(self):
        self.against(
            "prepare",
            lambda: self.qiqc("prepare", "--data", self.full, forget=[""]),
            lambda: self.stock("prepare", self.full),
        )

    def embed(self):
        self.qiqc("prepare", "--data", self.full, forget=[""])
        for file in self.full / "glove.txt", self.full / "embeddings.zip":
            with file.open("rb") as stream:  # or whichever side ran first would pay for the disk
                while stream.read(1 << 20):
                    pass
            self.against(
                f"embed from {file.name}",
                lambda file=file: self.qiqc("embed", "--vectors", file, forget=["embed", ".digests"]),
                lambda file=file: self.stock("embed", file),
            )

    def networks(self):
        """Steady rates, all in one process and in turn."""
        self.qiqc("embed", "--data", self.full, "--vectors", "glove")
        subprocess.run(
            [sys.executable, "-m", "scripts.speed.networks", self.full, self.work, str(self.rounds)], check=True
        )

    def rcnn(self):
        self.train("rcnn", ["padded-rcnn", "bucketed-rcnn"])
        self.report()

    def dcnn(self):
        self.train("dcnn", ["padded-dcnn"])

    def train(self, model, names):
        """One epoch as a whole command. A baseline's is worked out from a sample timed before and after it."""
        self.qiqc("embed", "--data", self.full, "--vectors", "glove")
        samples, ours = [[self.stock(name, self.full)["json"] for name in names]], []
        for _ in range(self.rounds):
            ours.append(
                self.qiqc("run", "--data", self.full, "--model", model, "--epochs", 1, forget=["member", "train"])
            )
            samples.append([self.stock(name, self.full)["json"] for name in names])
        scored = ours[0]["json"]["train"]["validation_rows"]
        trained, scored = load.TRAIN_ROWS - scored, scored + load.TEST_ROWS
        for i, name in enumerate(names):
            seconds = [s[i]["start"] + trained / s[i]["train"] + scored / s[i]["score"] for s in samples]
            theirs = [{"s": (before + after) / 2} for before, after in itertools.pairwise(seconds)]
            show(f"{model} command against {name}", ours, theirs)

    def small(self):
        folder = self.folder / "small"
        load.write_tables(folder, 2000, 500)
        for name, options in ("offline", ["--offline"]), ("rcnn", ["--model", "rcnn"]), ("dcnn", ["--model", "dcnn"]):
            pairs = [
                (self.qiqc("run", "--data", folder, *options, forget=[""]), self.timed("-c", "import tensorflow"))
                for _ in range(self.rounds)
            ]
            print(f"2,000 rows, {name}: {median(a['s'] - b['s'] for a, b in pairs):.1f} s beyond importing TensorFlow")
        self.qiqc("run", "--data", folder, "--offline")
        print(f"cached run: {median(self.qiqc('run', '--data', folder, '--offline')['s'] for _ in range(5)):.2f} s")
        print(f"--help: {median(self.timed('-m', 'qiqc', '--help')['s'] for _ in range(5)):.2f} s")

    def predict(self):
        """A million rows, file to file, with one RCNN."""
        folder = self.folder / "million"
        if not folder.exists():
            load.write_tables(folder, 20_000, 1_000_000)
        self.qiqc(
            "run",
            "--train",
            folder / "train.csv",
            "--vectors",
            self.full / "glove.txt",
            "--model",
            "rcnn",
            "--epochs",
            1,
        )
        export = self.qiqc("export", "--out", folder / "model")
        print(f"export: {export['s']:.1f} s, {export['GB']:.2f} GB")
        self.against(
            "predict against the padded RCNN's network alone",
            lambda: self.timed(
                "-m", "qiqc", "predict", folder / "model", folder / "test.csv", "--out", folder / "out.csv"
            ),
            lambda: {"s": 1_000_000 / self.stock("padded-rcnn", self.full)["json"]["score"]},
        )
        print(f"one text: {self.stock('one-text', folder / 'model')['json']['ms']:.2f} ms")
        rate = self.stock("fasttext", folder)["json"]["score"]
        print(f"fastText: {rate:,.0f} rows/s" if rate else "fastText: not installed")

    def growth(self):
        for times in 0.1, 1, 10:
            folder = self.folder / f"times-{times}"
            load.write_tables(folder, int(times * load.TRAIN_ROWS), int(times * load.TEST_ROWS))
            result = self.qiqc("prepare", "--data", folder, forget=[""])
            print(f"prepare at {times} times the size: {result['s']:.1f} s, {result['GB']:.2f} GB")
            shutil.rmtree(folder)

    def linear(self):
        result = self.qiqc("run", "--data", self.full, "--model", "linear", forget=["member"])
        print(f"linear: {result['s']:.0f} s, {result['GB']:.2f} GB")

    def shapes(self):
        """Every command and the Python API, with one epoch of the offline recipe, on other kinds of table."""
        for name, shape in SHAPES.items():
            table, model = self.folder / name, self.folder / "model"
            texts = load.write_shape(table, *shape)
            unlabelled = self.folder / "unlabelled.txt"
            unlabelled.write_text("".join(f"{text} again\n" for text in texts))
            chosen = self.folder / "next.csv"
            chosen.unlink(missing_ok=True)
            jobs = {
                "prepare": partial(self.qiqc, "prepare", "--train", table, "--test", table, forget=[""]),
                "embed": partial(self.qiqc, "embed"),
                "train": partial(self.qiqc, "train", "--epochs", 1),
                "submit": partial(self.qiqc, "submit", "--probabilities", "probabilities.csv"),
                "tune-threshold": partial(self.qiqc, "tune-threshold", "--set", "threshold.objective=macro-f1"),
                "export": partial(self.qiqc, "export", "--out", model),
                "predict": partial(self.timed, "-m", "qiqc", "predict", model, table, "--out", "out.csv"),
                "explain": partial(self.timed, "-m", "qiqc", "explain", model, "--text", texts[0]),
                "report": partial(self.qiqc, "report", "--out", "report.html", "--suspects", "suspects.csv"),
                "evaluate": partial(self.timed, "-m", "qiqc", "evaluate", model, table),
                "suggest": partial(self.qiqc, "suggest", "--unlabelled", unlabelled, "--rows", 100, "--out", chosen),
                "search": partial(self.qiqc, "search", "--model", "linear", "--trials", 3, "--folds", 1),
                **{command: partial(self.qiqc, command) for command in ("compare", "status", "clean")},
                "doctor": partial(self.qiqc, "doctor", "--train", table),
            }
            yardstick = self.stock("tf-idf", table)["s"]
            print(f"{name}: TF-IDF of words under a linear SVM reads, fits and scores it in {yardstick:.1f} s")
            for title, job in jobs.items():
                result = job()
                print(f"  {title}: {result['s']:.1f} s, {result['s'] / yardstick:.2f} of that, {result['GB']:.2f} GB")
            print(f"  Python: {self.stock('python-api', table)['json']}")

    def jobs(self):
        """An ensemble as a whole command: on one core, and on every core in one process or in the default's."""
        folder = self.folder / "ensemble"
        load.write_tables(folder, 30_000, 7500)
        run = partial(self.qiqc, "run", "--data", folder, "--offline", "--folds", 4, "--epochs", 4, forget=[""])
        rounds = []
        for _ in range(self.rounds):
            with one_core():
                alone = run()
            rounds.append((alone, run("--jobs", 1), run()))
        alone, one_job, default = zip(*rounds, strict=True)
        show("--jobs 1 on every core, against one core", one_job, alone)
        show("the default on every core, against one core", default, alone)
        print(f"validation AP of the three: {[result['json']['train']['ap'] for result in rounds[0]]}")

    def report(self):
        page = self.qiqc("report", "--out", self.folder / "report.html")
        print(f"report: {page['s']:.1f} s, {(self.folder / 'report.html').stat().st_size / 1e6:.2f} MB")


@contextlib.contextmanager
def one_core():
    """Processes that are started within this may use only one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def cost(runs):
    seconds = f"{median(run['s'] for run in runs):.1f} s"
    return f"{seconds}, {max(run['GB'] for run in runs):.2f} GB" if "GB" in runs[0] else seconds


def show(title, ours, theirs):
    ratios = [other["s"] / own["s"] for own, other in zip(ours, theirs, strict=True)]
    speed = f"{median(ratios):.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"
    print(f"{title}: {speed} (qiqc {cost(ours)}; baseline {cost(theirs)})")


PARTS = ["prepare", "embed", "networks", "rcnn", "dcnn", "small", "predict", "growth", "linear", "shapes", "jobs"]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"any of {', '.join(PARTS)}")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", type=Path, default=Path(tempfile.gettempdir(), "qiqc-bench"), help="takes 12 GB")
    options = parser.parse_args()
    os.environ["PYTHONPATH"] = str(CHECKOUT)  # for the processes, which run in the scratch folder
    sys.stdout.reconfigure(line_buffering=True)
    bench = Bench(options.folder.absolute(), options.rounds)
    for part in options.parts:
        getattr(bench, part)()
