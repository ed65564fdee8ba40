"""Every text of the dataset, without its label -> the weights that a model's members start from."""

from pathlib import Path

import numpy as np

from qiqc.models.kind import Design
from qiqc.models.kinds import kind_of
from qiqc.models.training import TrainingData, TrainingJob
from qiqc.stages.artifacts.embedded import open_embedding
from qiqc.stages.artifacts.prepared import Dataset
from qiqc.stages.artifacts.pretrained import PretrainSummary, save_pretrained


def pretrain(
    model: str, design: Design, deadline: float | None, resume_name: str, *, prepared: Path, embedded: Path, out: Path
) -> PretrainSummary:
    """No label reaches this step, so its one result serves every fold."""
    kind = kind_of(model)
    assert kind.pretrain
    dataset = Dataset(prepared)
    _, distinct_rows = np.unique(dataset.text_numbers, return_index=True)
    data = TrainingData(
        task=dataset.task,
        texts=open_embedding(kind.reads, dataset, embedded).texts(),
        rows=distinct_rows,
        targets=np.broadcast_to(np.float32(0), (len(dataset), dataset.task.outputs)),
        weights=np.ones(len(dataset), np.float32),
        valid_rows=distinct_rows[:0],
        valid_targets=dataset.targets[:0],
    )
    job = TrainingJob(title=f"pretrain {model}", seed=0, resume_file=out / resume_name, deadline=deadline)
    fitted = kind.pretrain(design, data, job)
    save_pretrained(out, fitted.arrays)
    return PretrainSummary(rows=len(distinct_rows), cut_short=fitted.completed < 1)
