"""A competition's folder, with some labelled rows set aside and scored by scikit-learn."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn import metrics
from sklearn.model_selection import GroupShuffleSplit

HELD_SHARE = 0.2
MIN_SPACES_OF_TEXT = 2  # on average
UNSCORED = "-1"  # Kaggle marks so the test rows that it leaves out of the score.
LABEL_SEPARATOR = ","


def mean_auc(truth, probabilities):
    """Over the labels that these rows have both with and without. A small sample may lack a rare one."""
    by_label = zip(np.atleast_2d(truth.T), np.atleast_2d(probabilities.T), strict=True)
    return np.mean([metrics.roc_auc_score(has, scores) for has, scores in by_label if len(set(has)) > 1])


# Each takes the true targets and the predicted ones, as arrays with the same order of classes or labels.
METRICS = {
    "f1": metrics.f1_score,
    "macro-f1": lambda truth, predicted: metrics.f1_score(truth, predicted, average="macro", zero_division=0),
    "accuracy": metrics.accuracy_score,
    "auc": mean_auc,
    "log-loss": metrics.log_loss,
    "rmse": metrics.root_mean_squared_error,
    "mae": metrics.mean_absolute_error,
}
OF_NUMBERS = ("rmse", "mae")
OF_PROBABILITIES = ("auc", "log-loss")
LOWER_IS_BETTER = ("log-loss", *OF_NUMBERS)


@dataclass
class Competition:
    """Its tables hold every cell as it was typed."""

    metric: str
    group: str | None  # The rows that share this column's value are set aside together.
    kept: pd.DataFrame  # the rows to learn from
    held: pd.DataFrame  # the rows to score
    test_columns: list[str]
    sample: pd.DataFrame

    @classmethod
    def read(cls, folder, metric, group=None, rows=None):
        """Score the test table if its labels are known, and otherwise a fifth of the training table's first `rows`."""
        train = read_table(folder, "train.*")[:rows]
        test = read_table(folder, "test.*")
        if not any(folder.glob("sample*")):
            # The training table ends with its labels, and the test table has them too.
            label = train.columns[-1]
            given = [name for name in train.columns if name in test.columns and name != label]
            held = test[[*given, label]].assign(row=range(len(test))).astype(str)
            return cls(metric, group, train, held, ["row", *given], held[["row"]].assign(**{label: train[label][0]}))
        sample = read_table(folder, "sample*")
        if any(folder.glob("test_labels.*")):
            labels = read_table(folder, "test_labels.*")
            kept, held = train, test.merge(labels[labels.iloc[:, -1] != UNSCORED])
        else:
            kept, held = split(train, group)
        return cls(metric, group, kept, held, list(test.columns), sample)

    @property
    def id_column(self):
        return self.sample.columns[0]

    @property
    def submitted_columns(self):
        """The targets' own columns, or else one for each class, in the order that scikit-learn gives classes."""
        return sorted(self.sample.columns[1:])

    @property
    def text_columns(self):
        """Every test column that reads like sentences."""
        shared = [name for name in self.test_columns if name in self.kept.columns]
        return [name for name in shared if self.kept[name].str.count(" ").mean() >= MIN_SPACES_OF_TEXT]

    def targets(self, rows):
        if set(self.submitted_columns) <= set(rows.columns):
            return self.answers(rows)
        (label_column,) = set(rows.columns) - set(self.test_columns)
        return rows[label_column].to_numpy()

    def answers(self, rows):
        """The submitted columns as numbers: [rows] for one, and [rows, columns] for several or for joined labels."""
        first = self.submitted_columns[0]
        if first in self.kept.columns and self.kept[first].str.contains(LABEL_SEPARATOR).any():
            labels = sorted(set(self.kept[first].str.split(LABEL_SEPARATOR).explode()))
            return rows[first].str.get_dummies(LABEL_SEPARATOR).reindex(columns=labels, fill_value=0).to_numpy()
        values = rows[self.submitted_columns].to_numpy(float)
        return values[:, 0] if values.shape[1] == 1 else values

    def score(self, targets, predicted):
        return float(METRICS[self.metric](targets, predicted))

    def gain(self, score):
        """A score with its sign such that higher is better."""
        return -score if self.metric in LOWER_IS_BETTER else score

    def write(self, folder):
        """A folder like the real one, with the held rows as its test table. The sample repeats the real one's rows."""
        folder.mkdir(parents=True, exist_ok=True)
        self.kept.to_csv(folder / "train.csv", index=False)
        self.held[self.test_columns].to_csv(folder / "test.csv", index=False)
        sample = self.sample.iloc[np.arange(len(self.held)) % len(self.sample)]
        sample = sample.assign(**{self.id_column: self.held[self.id_column].to_numpy()})
        sample.to_csv(folder / "sample_submission.csv", index=False)


def read_table(folder, pattern):
    (path,) = folder.glob(pattern)
    return pd.read_csv(path, sep="\t" if ".tsv" in path.suffixes else ",", dtype=str, keep_default_na=False)


def split(rows, group):
    """The rows to learn from, and those to score."""
    splitter = GroupShuffleSplit(n_splits=1, test_size=HELD_SHARE, random_state=0)
    kept, held = next(splitter.split(rows, groups=rows[group] if group else np.arange(len(rows))))
    return rows.iloc[kept], rows.iloc[held]
