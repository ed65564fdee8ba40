"""Made-up tables, and `prepare` and `submit` called on them without the command line."""

import csv
import tempfile
from pathlib import Path

import numpy as np

from qiqc.core.settings import DataSettings, SplitSettings, TextSettings
from qiqc.data.inputs import Inputs
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.prepare import prepare

WORDS = ["amber", "birch", "cedar", "dune", "elm", "fern", "grove", "heath"]
WORDS += ["iris", "juniper", "kelp", "larch", "moss", "nettle", "oak", "pine"]


def sentence(number):
    """A different sentence for each number."""
    digits = [(number * 7919 // len(WORDS) ** place) % len(WORDS) for place in range(4)]
    return "the " + " ".join(WORDS[digit] for digit in digits) + " path"


def sentences(count, start=0):
    return [sentence(number) for number in range(start, start + count)]


def cycle(values, count):
    return [values[row % len(values)] for row in range(count)]


def write_columns(path, columns):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter="\t" if path.suffix == ".tsv" else ",")
        writer.writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path


def read_columns(path):
    with open(path, newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def prepared(folder, metric=None, split=None, data=None, **tables):
    """Write each table's columns into `folder`, and prepare whatever lies there."""
    paths = {name: write_columns(folder / f"{name}.csv", columns) for name, columns in tables.items()}
    named = {name: paths[name] for name in ("valid", "extra_train", "unlabelled") if name in paths}
    out = Path(tempfile.mkdtemp(dir=folder))
    found = Inputs(data=folder, **named).tables()
    summary = prepare(found, DataSettings(**data or {}), TextSettings(), SplitSettings(**split or {}), metric, out)
    return summary, Dataset(out)


def folds_of(dataset):
    """The training and the validation rows of each fold."""
    return [(dataset.training_rows(fold), dataset.validation_rows(fold)) for fold in range(dataset.folds)]


def random_estimates(dataset):
    logits = np.random.default_rng(0).normal(size=(len(dataset.rows("test")), dataset.task.outputs))
    return dataset.task.link(3 * logits)
