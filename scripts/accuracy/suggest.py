"""Simulate rounds of `qiqc suggest` against random choice.

    python -m scripts.accuracy.suggest DATA [--seeds 10]

DATA holds qiqc/train.csv (Quora), banking77/{train,test}.csv and goemotions/train.csv. Each seed shuffles a data set
into a pool and test rows. Both ways start from the same 200 rows of the pool, random but for one example of each label,
and `suggest` then adds 200 a round. So that hundreds of fits take minutes, the model is a logistic regression on frozen
sentence vectors, and not qiqc's default. The rows are chosen by the product's own `pick`.

The method and its constants were chosen on seeds 100 to 109.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import stats
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, f1_score
from sklearn.multiclass import OneVsRestClassifier

from qiqc.commands.suggest.picking import pick
from qiqc.core.settings import DataSettings
from qiqc.tasks.detect import find_task
from scripts.accuracy.sentence_cache import cached_vectors

ROUND = 200
SUGGESTED_UP_TO = 1000
RANDOM_SIZES = (1000, 1500, 2000)


def macro_f1(targets, estimates):
    return f1_score(targets, estimates.argmax(axis=1), average="macro")


def positive_ap(targets, estimates):
    return average_precision_score(targets, estimates[:, 1])


@dataclass(frozen=True)
class Benchmark:
    files: tuple[str, ...]
    rows: int
    pool: int
    metric: str
    score: object
    model: object


BENCHMARKS = {
    "Quora": Benchmark(("qiqc/train.csv",), 16_000, 10_000, "AP", positive_ap, LogisticRegression(alpha=1 / 1.5)),
    "banking77": Benchmark(
        ("banking77/train.csv", "banking77/test.csv"),
        12_000,
        8_600,
        "macro F1",
        macro_f1,
        LogisticRegression(alpha=1 / 30),
    ),
    "goemotions": Benchmark(
        ("goemotions/train.csv",),
        14_000,
        10_000,
        "mean AP",
        average_precision_score,
        OneVsRestClassifier(LogisticRegression(alpha=1 / 6)),
    ),
}


class Simulation:
    def __init__(self, benchmark, data, cache):
        self.benchmark = benchmark
        tables = [pd.read_csv(data / file, dtype=str, keep_default_na=False) for file in benchmark.files]
        table = pd.concat(tables).head(benchmark.rows)
        texts = table.iloc[:, -2].tolist()
        cells = {"label": pa.chunked_array([table.iloc[:, -1].tolist()])}
        self.texts = pa.chunked_array([texts])
        self.task, _ = find_task(cells, DataSettings())
        self.targets, _ = self.task.parse(cells)
        vectors = cached_vectors(texts, cache)
        centred = vectors - vectors.mean(axis=0)
        self.vectors = centred / np.sqrt((centred**2).sum(axis=1).mean())

    def estimates(self, labelled, rows):
        model = self.benchmark.model.fit(self.vectors[labelled], self.targets[labelled])
        return model.predict_proba(self.vectors[rows])

    def scores(self, seed):
        """The test score of each way of choosing."""
        pool, test = np.split(np.random.default_rng(seed).permutation(len(self.targets)), [self.benchmark.pool])
        first_examples = np.unique(self.task.training_targets(self.targets[pool]).argmax(axis=0))
        pool = np.concatenate([pool[first_examples], np.delete(pool, first_examples)])

        labelled = pool[:ROUND]
        while len(labelled) < SUGGESTED_UP_TO:
            rest = pool[~np.isin(pool, labelled)]
            examples = np.array(self.task.counts(self.targets[labelled]))
            picked = pick(self.task, self.estimates(labelled, rest), self.texts.take(rest), examples, ROUND)
            labelled = np.concatenate([labelled, rest[picked]])

        ways = {f"random {size}": pool[:size] for size in RANDOM_SIZES} | {f"suggest {SUGGESTED_UP_TO}": labelled}
        return {way: self.benchmark.score(self.targets[test], self.estimates(rows, test)) for way, rows in ways.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=10, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--cache", type=Path, default=Path("artifacts/sentence-vectors"))
    options = parser.parse_args()
    for name, benchmark in BENCHMARKS.items():
        simulation = Simulation(benchmark, options.data, options.cache)
        scores = pd.DataFrame(simulation.scores(options.first_seed + seed) for seed in range(options.seeds))
        print(f"{name}, {benchmark.metric}:", ", ".join(f"{way} {mean:.3f}" for way, mean in scores.mean().items()))
        for size in RANDOM_SIZES:
            gains = scores[f"suggest {SUGGESTED_UP_TO}"] - scores[f"random {size}"]
            low, high = stats.ttest_1samp(gains, 0).confidence_interval()
            ahead = f"ahead on {(gains > 0).sum()} of {len(gains)} seeds"
            print(f"  against random {size}: {gains.mean():+.3f} (95% {low:+.3f} to {high:+.3f}), {ahead}", flush=True)


if __name__ == "__main__":
    main()
