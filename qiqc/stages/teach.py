"""A teacher's soft labels for the rows that its fold's student may learn from, and for splices of them."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.core.progress import bar
from qiqc.data.splices import splice
from qiqc.models.architecture import Architecture
from qiqc.stages.artifacts.prepared import Dataset, save_corpus
from qiqc.stages.embed import as_embedded, load_embedded
from qiqc.tasks.metrics import softmax

CHUNK_ROWS = 4096
TEMPERATURE = 2  # softens the labels (Hinton, Vinyals and Dean, 2015). The blend recalibrates the student.


def teach(
    fold: int,
    architecture: Architecture,
    precision: str,
    splices: int,
    deadline: float | None,
    *,
    prepared: Path,
    embedded: Path,
    teacher: Path,
    out: Path,
) -> dict[str, Any]:
    """The teacher is of the same fold, so neither it nor its labels have met the student's validation rows."""
    from qiqc.models.nn.score import network_logits

    dataset = Dataset(prepared)
    corpus, vectors = load_embedded(dataset, embedded)
    arrays = dict(np.load(teacher / "weights.npz"))
    tested, untested = dataset.outside(fold, "test"), dataset.outside(fold, "unlabelled", "train", "extra_train")
    logits = [np.load(teacher / "test.npy")[np.isin(dataset.rows("test"), tested)]]  # scored already
    for chunk in _in_time("soft labels", untested, deadline):
        logits.append(network_logits(architecture, arrays, vectors, corpus.take(chunk), precision))
    known = softmax(np.concatenate(logits))
    rows = np.concatenate([tested, untested])[: len(known)]

    made = dataset.corpus.take(rows[:0])
    if len(rows):
        texts = dataset.corpus.take(rows, dataset.about["max_len"])
        made = splice(texts, known, splices, np.random.default_rng(fold))
    for chunk in _in_time("spliced texts", np.arange(len(made)), deadline):
        texts = as_embedded(made.take(chunk), embedded, architecture.max_len)
        logits.append(network_logits(architecture, arrays, vectors, texts, precision))

    probabilities = softmax(np.concatenate(logits) / TEMPERATURE).astype(np.float32)  # the rows', then the splices'
    np.savez(out / "soft.npz", rows=rows, probabilities=probabilities)
    save_corpus(made.take(np.arange(len(probabilities) - len(rows))), out)
    return {"rows": len(probabilities), "provisional": len(probabilities) < len(tested) + len(untested) + splices}


def _in_time(title: str, rows: np.ndarray, deadline: float | None) -> Iterator[np.ndarray]:
    with bar(title, len(rows), " rows") as shown:
        for start in range(0, len(rows), CHUNK_ROWS):
            if deadline and time.time() > deadline:
                return
            yield (chunk := rows[start : start + CHUNK_ROWS])
            shown.update(len(chunk))
