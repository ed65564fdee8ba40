"""Train one member of an ensemble, and score the rows that it did not learn from."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from qiqc.models.kind import Design, Member
from qiqc.models.kinds import kind_of
from qiqc.models.training import EpochHook, Texts, TrainingData, TrainingJob
from qiqc.stages.artifacts.embedded import Embedding, load_sentences, open_embedding
from qiqc.stages.artifacts.member import ALL_ROWS, MemberId, MemberSummary, save_member
from qiqc.stages.artifacts.prepared import TRAINING_TABLES, Dataset
from qiqc.stages.artifacts.pretrained import load_pretrained
from qiqc.stages.artifacts.taught import SoftLabels

TEACHERS_SHARE = 0.7  # of the target of a row that also has a label of its own


def train_member(
    member: MemberId,
    design: Design,
    deadline: float | None,
    resume_name: str,
    after_epoch: EpochHook | None = None,
    *,
    prepared: Path,
    out: Path,
    embedded: Path | None = None,
    sentences: Path | None = None,
    taught: Path | None = None,
    pretrained: Path | None = None,
) -> MemberSummary:
    """The folders come by keyword, so that a worker on another machine can put its own copies in their place."""
    kind = kind_of(member.model)
    dataset = Dataset(prepared)
    embedding = open_embedding(kind.reads, dataset, embedded)
    data = training_data(dataset, embedding, member.fold)
    if sentences:
        data = replace(data, sentences=load_sentences(sentences))
    if pretrained:
        data = replace(data, pretrained=load_pretrained(pretrained))
    if kind.iterative:
        data = with_natural_mix(data, dataset, member.fold)
    if taught:
        soft = SoftLabels.load(taught)
        max_len = design.architecture.max_len if design.architecture else dataset.max_len
        data = with_soft_labels(data, dataset.labelled, soft, embedding.other_texts(soft.splices, max_len))

    test_rows = data.rows[:0] if member.validates_only else dataset.rows("test")
    entropy = [member.seed] if member.fold == ALL_ROWS else [member.seed, member.fold]
    job = TrainingJob(
        title=member.title,
        seed=int(np.random.SeedSequence(entropy).generate_state(1)[0]),
        resume_file=out / resume_name,
        deadline=deadline,
        rows_to_score=len(test_rows),
        # The final member has no rows to choose an epoch on, and this one must tell how that will do.
        keep_last_epoch=member.validates_only,
        after_epoch=after_epoch,
    )
    fitted = kind.fit(design, data, job)

    def logits_of(rows: np.ndarray) -> np.ndarray:
        if not len(rows):
            return np.zeros((0, dataset.task.outputs), np.float32)
        arrays = data.pretrained | fitted.arrays if kind.head_only else fitted.arrays
        trained = Member(member.model, design.architecture, arrays)
        score = kind.load([trained], "float32")
        return score([kind.read(trained, data.texts.take(rows))])

    valid_logits = logits_of(data.valid_rows) if fitted.valid_logits is None else fitted.valid_logits
    test_logits = logits_of(test_rows)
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
    rows = _learnable_rows(dataset, fold, *TRAINING_TABLES)
    valid_rows = rows[:0] if fold == ALL_ROWS else dataset.validation_rows(fold)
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


def _learnable_rows(dataset: Dataset, fold: int, *tables: str) -> np.ndarray:
    rows = dataset.rows(*tables) if fold == ALL_ROWS else dataset.outside(fold, *tables)
    return rows[dataset.labelled[rows]]


def with_natural_mix(data: TrainingData, dataset: Dataset, fold: int) -> TrainingData:
    """Weigh the rows towards the training table's mix of labels, which --extra-train may not have."""
    natural_rows = _learnable_rows(dataset, fold, "train")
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
