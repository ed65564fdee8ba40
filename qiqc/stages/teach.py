"""A teacher's soft labels for the rows that its fold's student may learn from."""

import math
import time
from pathlib import Path
from typing import Any

import numpy as np

from qiqc.architecture import Architecture
from qiqc.dataset import Dataset
from qiqc.metrics import softmax
from qiqc.progress import bar
from qiqc.stages.embed import load_embedded

CHUNK_ROWS = 4096


def teach(
    fold: int,
    architecture: Architecture,
    precision: str,
    deadline: float | None,
    *,
    prepared: Path,
    embedded: Path,
    teacher: Path,
    out: Path,
) -> dict[str, Any]:
    """The teacher is of the same fold, so neither it nor its labels have met the student's validation rows."""
    from qiqc.nn.score import network_logits

    dataset = Dataset(prepared)
    corpus, vectors = load_embedded(dataset, embedded)
    arrays = dict(np.load(teacher / "weights.npz"))
    tested = dataset.outside(fold, "test")  # the teacher has scored these already
    rows, logits = [tested], [np.load(teacher / "test.npy")[np.isin(dataset.rows("test"), tested)]]
    wanted = dataset.outside(fold, "unlabelled", "train", "extra_train")
    chunks = np.array_split(wanted, math.ceil(len(wanted) / CHUNK_ROWS))
    with bar("soft labels", len(wanted), " rows") as shown:
        for chunk in chunks:
            if deadline and time.time() > deadline:
                break
            rows.append(chunk)
            logits.append(network_logits(architecture, arrays, vectors, corpus.take(chunk), precision))
            shown.update(len(chunk))
    np.savez(
        out / "soft.npz", rows=np.concatenate(rows), probabilities=softmax(np.concatenate(logits)).astype(np.float32)
    )
    return {"rows": sum(map(len, rows)), "provisional": len(rows) <= len(chunks)}
