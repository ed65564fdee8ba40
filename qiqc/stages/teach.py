"""A teacher's soft labels for the rows that its fold's student may learn from, and for splices of them."""

import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from qiqc.core.progress import bar
from qiqc.data.splices import splice
from qiqc.models.kinds import kind_of
from qiqc.stages.artifacts.embedded import open_embedding
from qiqc.stages.artifacts.member import MemberSummary, TrainedMember
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.artifacts.taught import SoftLabels, TeachSummary

CHUNK_ROWS = 4096
TEMPERATURE = 2  # softens the labels (Hinton, Vinyals and Dean, 2015); the blend recalibrates the student


def teach(
    summary: MemberSummary,
    precision: str,
    splice_count: int,
    deadline: float | None,
    *,
    prepared: Path,
    teacher: Path,
    out: Path,
    embedded: Path | None = None,
) -> TeachSummary:
    """The teacher is of the student's fold, so neither it nor its labels have met the student's validation rows."""
    dataset = Dataset(prepared)
    trained = TrainedMember(teacher, summary)
    member = trained.load()
    kind = kind_of(member.model)
    embedding = open_embedding(kind.reads, dataset, embedded)
    score = kind.load([member], precision)

    test_rows = dataset.outside(summary.fold, "test")
    other_rows = dataset.outside(summary.fold, "unlabelled", "train", "extra_train")
    texts = kind.read(member, embedding.texts())
    scored = [trained.test_logits()[np.isin(dataset.rows("test"), test_rows)]]
    scored += [score([texts.take(chunk)]) for chunk in _chunks_before(deadline, other_rows, "soft labels")]
    row_logits = np.concatenate(scored)
    rows = np.concatenate([test_rows, other_rows])[: len(row_logits)]

    splices = dataset.corpus.fitted(dataset.max_len).take(rows, dataset.max_len)
    if len(rows):
        uncertainty = dataset.task.uncertainty(row_logits)
        splices = splice(splices, uncertainty, splice_count, np.random.default_rng(summary.fold))
    max_len = member.architecture.max_len if member.architecture else dataset.max_len
    scored = [row_logits[:0]]
    for chunk in _chunks_before(deadline, np.arange(len(splices)), "spliced texts"):
        scored.append(score([kind.read(member, embedding.other_texts(splices.take(chunk), max_len))]))
    splice_logits = np.concatenate(scored)

    SoftLabels(
        rows=rows,
        row_targets=dataset.task.soft_targets(row_logits, TEMPERATURE),
        splices=splices.take(np.arange(len(splice_logits))),
        splice_targets=dataset.task.soft_targets(splice_logits, TEMPERATURE),
    ).save(out)
    labelled = len(rows) + len(splice_logits)
    return TeachSummary(rows=labelled, cut_short=labelled < len(test_rows) + len(other_rows) + splice_count)


def _chunks_before(deadline: float | None, rows: np.ndarray, title: str) -> Iterator[np.ndarray]:
    with bar(title, len(rows), " rows") as progress:
        for start in range(0, len(rows), CHUNK_ROWS):
            if deadline and time.time() > deadline:
                return
            chunk = rows[start : start + CHUNK_ROWS]
            yield chunk
            progress.update(len(chunk))
