"""One task for several models whose labels differ, so that they can be scored on the same targets."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.tasks.catalogue import task_of_classes
from qiqc.tasks.classes import Classes
from qiqc.tasks.reading.spelling import NUMBER, canonical
from qiqc.tasks.regression import Numbers
from qiqc.tasks.task import Task, abridged


@dataclass(frozen=True)
class Union:
    task: Task  # with the labels of every model
    positions: list[np.ndarray]  # for each model, where its labels stand among those

    def restated(self, model: int, estimates: np.ndarray, predicted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """One model's estimates and predictions in the union's terms. A label that it lacks has probability 0."""
        positions = self.positions[model]

        def spread(columns: np.ndarray) -> np.ndarray:
            every = np.zeros((len(columns), self.task.outputs), columns.dtype)
            every[:, positions] = columns
            return every

        return spread(estimates), positions[predicted] if isinstance(self.task, Classes) else spread(predicted)


def union_of(tasks: Sequence[Task]) -> Union:
    """Raises `QiqcError` if the tasks do not predict the same sort of thing."""
    first = tasks[0]
    labels = list(first.labels)
    spelt = []  # each task's labels, as the union spells them
    for task in tasks:
        _check_comparable(first, task)
        so_far = first.replace(labels=list(labels))
        found = [0] if _is_one_number(task) else list(map(so_far.find_label, task.labels))
        spelt.append([label if k is None else labels[k] for label, k in zip(task.labels, found, strict=True)])
        labels += [label for label in spelt[-1] if label not in labels]

    union = first.replace(labels=labels)
    if isinstance(first, Classes) and len(labels) > first.outputs:
        if all(NUMBER.fullmatch(canonical(label)) for label in labels):
            labels.sort(key=lambda label: float(canonical(label)))  # QWK depends on their order.
        union = task_of_classes(labels).replace(cell_format=first.cell_format)
    return Union(union, [np.array([labels.index(label) for label in each]) for each in spelt])


def _is_one_number(task: Task) -> bool:
    """The name of a single target column says nothing of what it measures."""
    return isinstance(task, Numbers) and task.outputs == 1


def _check_comparable(first: Task, other: Task) -> None:
    shared = sum(first.find_label(label) is not None for label in other.labels)
    if isinstance(first, Numbers) and isinstance(other, Numbers):
        comparable = first.outputs == other.outputs and first.outputs in (1, shared)
    else:
        comparable = first.loss == other.loss and shared > 0
    if not comparable:
        raise QiqcError(
            f"These models cannot be compared: one predicts {first.subject} ({abridged(first.labels)}), "
            f"and another {other.subject} ({abridged(other.labels)}). Evaluate each by itself."
        )
