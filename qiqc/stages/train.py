"""Train one member of an ensemble, and score the rows that it did not learn from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from qiqc.models.kind import Design, Member
from qiqc.models.kinds import KINDS
from qiqc.models.training import Texts, TrainingData, TrainingJob
from qiqc.stages.artifacts.embedded import Embedding, open_embedding
from qiqc.stages.artifacts.member import MemberId, MemberSummary, save_member
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.artifacts.taught import SoftLabels

TEACHERS_SHARE = 0.7  # of the target of a row that also has a label of its own


def train_member(
    member: MemberId,
    design: Design,
    deadline: float | None,
    resume_name: str,
    *,
    prepared: Path,
    out: Path,
    embedded: Path | None = None,
    taught: Path | None = None,
) -> MemberSummary:
    """The folders come by keyword, so that a worker on another machine can put its own copies in their place."""
    kind = KINDS[member.model]
    dataset = Dataset(prepared)
    embedding = open_embedding(kind.reads, dataset, embedded)
    data = training_data(dataset, embedding, member.fold)
    if kind.iterative:
        data = with_natural_mix(data, dataset, member.fold)
    if taught:
        soft = SoftLabels.load(taught)
        max_len = design.architecture.max_len if design.architecture else dataset.max_len
        data = with_soft_labels(data, dataset.labelled, soft, embedding.other_texts(soft.splices, max_len))

    test_rows = dataset.rows("test")
    seed = int(np.random.SeedSequence([member.seed, member.fold]).generate_state(1)[0])
    job = TrainingJob(member.title, seed, out / resume_name, deadline, len(test_rows))
    fitted = kind.fit(design, data, job)

    score = kind.load([Member(member.model, design.architecture, fitted.arrays)], "float32")
    texts = data.texts.as_read_by(fitted.arrays)
    valid_logits = fitted.valid_logits
    if valid_logits is None:
        valid_logits = score([texts.take(data.valid_rows)])
    test_logits = score([texts.take(test_rows)]) if len(test_rows) else valid_logits[:0]
    save_member(out, fitted.arrays, valid_logits, test_logits)
    return MemberSummary(
        **member.as_json(),
        rows_per_second=fitted.rows_per_second,
        completed=fitted.completed,
        cut_short=fitted.completed < 1,
        architecture=design.architecture.as_json() if design.architecture else None,
        history=fitted.history,
        best_epoch=fitted.best_epoch,
    )


def training_data(dataset: Dataset, embedding: Embedding, fold: int) -> TrainingData:
    rows = dataset.training_rows(fold)
    valid_rows = dataset.validation_rows(fold)
    # Every other row keeps a target and a weight of zero, so that its label cannot reach the model.
    targets = np.zeros((len(dataset), dataset.task.outputs), np.float32)
    targets[rows] = dataset.task.training_targets(dataset.targets[rows])
    weights = np.zeros(len(dataset), np.float32)
    weights[rows] = dataset.weights[rows]
    return TrainingData(
        task=dataset.task,
        texts=embedding.texts(),
        rows=rows,
        targets=targets,
        weights=weights,
        valid_rows=valid_rows,
        valid_targets=dataset.targets[valid_rows],
        pretrained=embedding.pretrained(),
    )


def with_natural_mix(data: TrainingData, dataset: Dataset, fold: int) -> TrainingData:
    """Weigh the rows towards the training table's mix of labels, which --extra-train may not have."""
    natural_rows = dataset.outside(fold, "train")
    natural_rows = natural_rows[dataset.labelled[natural_rows]]
    weights = data.weights.copy()
    weights[data.rows] *= data.task.mix_weights(dataset.targets[natural_rows], dataset.targets[data.rows])
    return replace(data, weights=weights)


def with_soft_labels(data: TrainingData, labelled: np.ndarray, soft: SoftLabels, splices: Texts) -> TrainingData:
    """Mix a teacher's targets into the rows' own, and add the spliced texts after the dataset's."""
    teachers_weight = np.where(labelled[soft.rows], TEACHERS_SHARE, 1).astype(np.float32)  # [taught rows]
    own_weight = (1 - teachers_weight) * data.weights[soft.rows]
    total_weight = own_weight + teachers_weight
    mixed = own_weight[:, None] * data.targets[soft.rows] + teachers_weight[:, None] * soft.row_targets

    targets = np.concatenate([data.targets, soft.splice_targets])
    targets[soft.rows] = mixed / total_weight[:, None]
    weights = np.concatenate([data.weights, np.ones(len(soft.splice_targets), np.float32)])
    weights[soft.rows] = total_weight
    splice_rows = np.arange(len(data.targets), len(targets))
    return replace(
        data,
        texts=Texts(data.texts.corpus.followed_by(splices.corpus), data.texts.vectors),
        rows=np.concatenate([np.union1d(data.rows, soft.rows), splice_rows]),
        targets=targets,
        weights=weights,
        taught=True,
    )
