"""Train one member of an ensemble: a model, on a fold, from a seed."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.cache import CHECKPOINT
from qiqc.models.architecture import Architecture
from qiqc.models.plan import Plan
from qiqc.stages.artifacts.prepared import Dataset, load_corpus
from qiqc.stages.embed import as_embedded, load_embedded
from qiqc.tasks.labels import NO_LABEL

TEACHERS_SHARE = 0.7  # of the target of a row that also has a label


@dataclass(frozen=True)
class Member:
    model: str
    fold: int
    seed: int
    taught: bool = False

    @property
    def title(self) -> str:
        seed, taught = f" seed {self.seed}" if self.seed else "", " (taught)" if self.taught else ""
        return f"train {self.model} fold {self.fold + 1}{seed}{taught}"


def train_linear(
    member: Member, c: float, order: int, deadline: float | None, *, prepared: Path, out: Path
) -> dict[str, Any]:
    from qiqc.models.linear import fit_linear, linear_logits

    dataset, started = Dataset(prepared), time.monotonic()
    rows = dataset.training_rows(member.fold)
    arrays, share = fit_linear(dataset.corpus, rows, dataset.labels, len(dataset.classes), c, order, deadline)
    rate = share * len(rows) / (time.monotonic() - started)
    np.savez(out / "weights.npz", allow_pickle=False, **arrays)
    for name, scored in ("valid", dataset.validation_rows(member.fold)), ("test", dataset.rows("test")):
        np.save(out / f"{name}.npy", linear_logits([arrays], dataset.corpus.take(scored)))
    return _summary(member, rate, share)


def train_network(
    member: Member,
    architecture: Architecture,
    plan: Plan,
    deadline: float | None,
    *,
    prepared: Path,
    embedded: Path,
    out: Path,
    taught: Path | None = None,
) -> dict[str, Any]:
    from qiqc.models.nn.fit import Fit, Lesson
    from qiqc.models.nn.score import network_logits

    dataset = Dataset(prepared)
    corpus, vectors = load_embedded(dataset, embedded)
    rows, targets = _targets(dataset, member.fold)
    if taught:
        corpus = corpus.followed_by(as_embedded(load_corpus(taught), embedded, architecture.max_len))
        rows, targets = _with_soft_labels(rows, targets, dataset.labels, taught)
    valid, test = dataset.validation_rows(member.fold), dataset.rows("test")
    pretrained = dict(np.load(embedded / "weights.npz")) if member.model == "encoder" else {}
    lesson = Lesson(
        corpus, vectors, rows, targets, corpus.take(valid), dataset.labels[valid], pretrained, member.taught
    )
    seed = int(np.random.SeedSequence([member.seed, member.fold]).generate_state(1)[0])
    fitted = Fit(architecture, plan, lesson, seed, member.title).run(out / CHECKPOINT, deadline, len(test))

    np.savez(out / "weights.npz", allow_pickle=False, **fitted.arrays)
    np.save(out / "valid.npy", fitted.valid_logits)
    np.save(out / "test.npy", network_logits(architecture, fitted.arrays, vectors, corpus.take(test)))
    rate = sum(epoch["rows"] for epoch in fitted.history) / sum(epoch["seconds"] for epoch in fitted.history)
    details = {"architecture": architecture.model_dump(), "history": fitted.history, "best_epoch": fitted.best_epoch}
    return _summary(member, rate, fitted.share) | details


def _summary(member: Member, rate: float, share: float) -> dict[str, Any]:
    return vars(member) | {"rows_per_second": rate, "share": share, "provisional": share < 1}


def _targets(dataset: Dataset, fold: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows to learn from, and each row's weighted share of each class."""
    rows, classes = dataset.training_rows(fold), len(dataset.classes)
    # --extra-train may have another mix of classes than the model will meet. Weights take it half way
    # back, on a log scale: all the way would waste most of the extra rows. Calibration does the rest.
    natural, mixed = (
        np.bincount(dataset.labels[r], minlength=classes) + 1 for r in (dataset.outside(fold, "train"), rows)
    )
    weights = np.sqrt((natural / natural.sum()) / (mixed / mixed.sum()))
    targets = np.zeros((len(dataset.labels), classes), np.float32)
    targets[rows, dataset.labels[rows]] = weights[dataset.labels[rows]]
    return rows, targets


def _with_soft_labels(
    rows: np.ndarray, targets: np.ndarray, labels: np.ndarray, taught: Path
) -> tuple[np.ndarray, np.ndarray]:
    """The spliced texts follow the dataset's own."""
    soft = np.load(taught / "soft.npz")
    known = soft["rows"]
    of_known, of_splices = np.split(soft["probabilities"], [len(known)])
    share = np.where(labels[known] == NO_LABEL, 1, TEACHERS_SHARE)[:, None]
    targets[known] = (1 - share) * targets[known] + share * of_known
    spliced = len(targets) + np.arange(len(of_splices))
    return np.concatenate([np.union1d(rows, known), spliced]), np.concatenate([targets, of_splices])
