"""The four tasks by name, for reading one that was stored."""

from qiqc.core.errors import QiqcError
from qiqc.core.records import Json
from qiqc.tasks.binary import TwoClasses
from qiqc.tasks.classes import Classes
from qiqc.tasks.multiclass import ManyClasses
from qiqc.tasks.multilabel import SeveralLabels
from qiqc.tasks.regression import Numbers
from qiqc.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    "binary": TwoClasses,
    "multiclass": ManyClasses,
    "multilabel": SeveralLabels,
    "regression": Numbers,
}


def task_from_json(stored: Json) -> Task:
    """The task whose `as_json` gave `stored`."""
    name = stored.get("name")
    if name not in TASKS:
        raise QiqcError(f"This version of qiqc does not know the task {name!r}. Upgrade qiqc.")
    return TASKS[name].model_validate(stored)


def task_of_classes(labels: list[str]) -> Classes:
    """The task with these classes, in this order. Of two, the second is the positive one."""
    return TwoClasses(labels=labels) if len(labels) == 2 else ManyClasses(labels=labels)
