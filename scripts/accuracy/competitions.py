"""Enter Kaggle competitions offline: score `qiqc run --data` on a fifth of each one's training rows.

    python -m scripts.accuracy.competitions DATA OUT disaster-tweets=f1 movie-reviews=accuracy:SentenceId [-- OPTIONS]

Each competition is FOLDER=METRIC, with :COLUMN if the rows that share that column's value must be set aside together.
qiqc is told only the metric, and any OPTIONS. The yardstick is a tuned TF-IDF linear model, whose score is kept in OUT.
"""

import argparse
import json
import shutil
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GroupShuffleSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_union

from scripts.running import qiqc_json

HELD_SHARE = 0.2


def mean_auc(truth, probabilities):
    """Over the labels that these rows have both with and without. A small sample may lack a rare one."""
    by_label = zip(np.atleast_2d(truth.T), np.atleast_2d(probabilities.T), strict=True)
    return np.mean([metrics.roc_auc_score(has, scores) for has, scores in by_label if len(set(has)) > 1])


# Each takes the true targets and a submission's columns, as arrays with the same order of classes or labels.
METRICS = {
    "f1": metrics.f1_score,
    "macro-f1": lambda truth, predicted: metrics.f1_score(truth, predicted, average="macro"),
    "accuracy": metrics.accuracy_score,
    "auc": mean_auc,
    "log-loss": metrics.log_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}
OF_NUMBERS = ("rmse", "mae")
OF_PROBABILITIES = ("auc", "log-loss")
LOWER_IS_BETTER = ("log-loss", *OF_NUMBERS)
STRENGTHS = (0.25, 1, 4, 16, 64, 256)  # C of a logistic regression, and 1 / alpha of a ridge regression
MIN_WORDS_OF_TEXT = 3


@dataclass
class Competition:
    """A downloaded folder. Its tables hold every cell as it was typed."""

    name: str
    metric: str
    group: str | None
    train: pd.DataFrame
    test_columns: list[str]
    sample: pd.DataFrame

    @classmethod
    def read(cls, data, argument):
        name, _, rest = argument.partition("=")
        metric, _, group = rest.partition(":")
        if metric not in METRICS:
            sys.exit(f"{argument}: give FOLDER=METRIC, with one of {', '.join(METRICS)}.")
        train, test, sample = (read_table(data / name, pattern) for pattern in ("train.*", "test.*", "sample*"))
        return cls(name, metric, group or None, train, list(test.columns), sample)

    @property
    def id_column(self):
        return self.sample.columns[0]

    @property
    def submitted_columns(self):
        """The targets' own columns, or else one for each class, in the order that scikit-learn gives classes."""
        return sorted(self.sample.columns[1:])

    def targets(self, rows):
        if set(self.submitted_columns) <= set(rows.columns):
            return as_numbers(rows[self.submitted_columns])
        (label_column,) = set(rows.columns) - set(self.test_columns)
        return rows[label_column].to_numpy()

    def texts(self, rows):
        """Every test column that reads like sentences, joined."""
        columns = [name for name in self.test_columns if self.train[name].str.count(" ").mean() >= MIN_WORDS_OF_TEXT]
        return rows[columns].agg(" ".join, axis=1)

    def set_aside(self, rows):
        """The rows to learn from, and those to score."""
        splitter = GroupShuffleSplit(n_splits=1, test_size=HELD_SHARE, random_state=0)
        kept, held = next(splitter.split(rows, groups=rows[self.group or self.id_column]))
        return rows.iloc[kept], rows.iloc[held]

    def score(self, rows, predicted):
        return float(METRICS[self.metric](self.targets(rows), predicted))

    def gain(self, score):
        """A score with its sign such that higher is better."""
        return -score if self.metric in LOWER_IS_BETTER else score


def read_table(folder, pattern):
    (path,) = folder.glob(pattern)
    return pd.read_csv(path, sep="\t" if ".tsv" in path.suffixes else ",", dtype=str, keep_default_na=False)


def as_numbers(columns):
    """[rows] for one column, and [rows, columns] for several."""
    values = columns.to_numpy(float)
    return values[:, 0] if values.shape[1] == 1 else values


def write_folder(competition, kept, held, folder):
    """A folder like the real one, with `held` as its test table. The sample repeats the real one's rows."""
    folder.mkdir(parents=True, exist_ok=True)
    kept.to_csv(folder / "train.csv", index=False)
    held[competition.test_columns].to_csv(folder / "test.csv", index=False)
    sample = competition.sample.iloc[np.arange(len(held)) % len(competition.sample)]
    sample = sample.assign(**{competition.id_column: held[competition.id_column].to_numpy()})
    sample.to_csv(folder / "sample_submission.csv", index=False)


def run_qiqc(competition, held, out, options):
    """The score of qiqc's submission, its validation scores, and the seconds that it took from an empty cache."""
    shutil.rmtree(out / "artifacts", ignore_errors=True)
    arguments = ["--data", out / "data", "--metric", competition.metric, "--work", out / "artifacts"]
    started = time.monotonic()
    result = qiqc_json("run", *arguments, "--out", out / "submission.csv", *options)
    spent = time.monotonic() - started

    submission = read_table(out, "submission.csv")
    assert list(submission.columns) == list(competition.sample.columns), "the header is not the sample's"
    assert list(submission[competition.id_column]) == list(held[competition.id_column]), "the ids are not the sample's"
    return competition.score(held, as_numbers(submission[competition.submitted_columns])), result["threshold"], spent


def linear_predictions(competition, strength, features, targets, new_features):
    if competition.metric in OF_NUMBERS:
        return Ridge(alpha=1 / strength).fit(features, targets).predict(new_features)
    regression = LogisticRegression(C=strength, solver="liblinear", dual=True, tol=0.05, random_state=0)
    model = OneVsRestClassifier(regression).fit(features, targets)
    if competition.metric not in OF_PROBABILITIES:
        return model.predict(new_features)
    probabilities = model.predict_proba(new_features)
    return probabilities[:, 1] if len(competition.submitted_columns) == 1 else probabilities


def tuned_tf_idf(competition, kept, held):
    """The strength is raised while that helps on validation rows, and then the model learns from every kept row."""
    words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=r"\w+|[^\w\s]")
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True, min_df=2)
    vectoriser = make_union(words, characters)
    kept = kept.reset_index(drop=True)
    features = vectoriser.fit_transform(competition.texts(kept))

    train, valid = competition.set_aside(kept)
    gains = {}
    for strength in STRENGTHS:
        predicted = linear_predictions(
            competition, strength, features[train.index], competition.targets(train), features[valid.index]
        )
        gains[strength] = competition.gain(competition.score(valid, predicted))
        if gains[strength] < max(gains.values()):
            break
    best = max(gains, key=gains.get)

    held_features = vectoriser.transform(competition.texts(held))
    predicted = linear_predictions(competition, best, features, competition.targets(kept), held_features)
    return {"score": competition.score(held, predicted), "strength": best}


def enter(competition, out, options):
    kept, held = competition.set_aside(competition.train)
    write_folder(competition, kept, held, out / "data")
    score, validation, spent = run_qiqc(competition, held, out, options)
    low, high = validation["intervals"][competition.metric.replace("-", "_")]

    cached = out / f"tf-idf-{competition.metric}-{competition.group or 'rows'}.json"
    if not cached.exists():
        cached.write_text(json.dumps(tuned_tf_idf(competition, kept, held)))
    yardstick = json.loads(cached.read_text())
    beats = competition.gain(score) > competition.gain(yardstick["score"])
    print(
        f"{competition.name}: {competition.metric} {score:.4f} on {len(held):,} rows in {spent:.0f} s; "
        f"printed {validation['value']:.4f} ({low:.4f} to {high:.4f}), "
        f"which {'holds' if low <= score <= high else 'MISSES'} it; "
        f"{'beats' if beats else 'LOSES TO'} TF-IDF's {yardstick['score']:.4f} (strength {yardstick['strength']})",
        flush=True,
    )


def main(arguments):
    own_count = arguments.index("--") if "--" in arguments else len(arguments)
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("competitions", nargs="+", metavar="FOLDER=METRIC")
    chosen = parser.parse_args(arguments[:own_count])
    for argument in chosen.competitions:
        competition = Competition.read(chosen.data, argument)
        enter(competition, chosen.out / competition.name, arguments[own_count + 1 :])


if __name__ == "__main__":
    main(sys.argv[1:])
