"""Whether a model is better than the first one, by a paired interval on the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from qiqc.commands.evaluate.labelled_file import LabelledFile
from qiqc.commands.evaluate.results import Comparison
from qiqc.inference.model import Model
from qiqc.tasks.metrics import Metric
from qiqc.tasks.scoring.intervals import Interval, difference_interval
from qiqc.tasks.scoring.measurement import Measurement
from qiqc.tasks.union import Union

FEWEST_GROUPS = 2  # A single draw has no spread, so its interval would claim certainty.


@dataclass(frozen=True)
class Candidate:
    folder: Path
    model: Model
    estimates: np.ndarray  # for every row of the file


def compare(file: LabelledFile, union: Union, candidates: Sequence[Candidate], lead: Metric) -> list[Comparison]:
    """Each of the later `candidates` against the first, by `lead` if that applies to all their labels together."""
    task = union.task
    answers = file.answers(task)
    rows = answers.scorable
    groups = file.groups[rows]
    if len(np.unique(groups)) < FEWEST_GROUPS:
        return []
    targets = answers.targets[rows]
    metric = lead if lead in task.metrics else task.default_metric(targets)

    def measure(number: int) -> Measurement:
        model = candidates[number].model
        estimates = candidates[number].estimates[rows]
        predicted = model.task.decide(model.rule, estimates)
        return task.measure(metric, targets, *union.restated(number, estimates, predicted))

    baseline = measure(0)
    comparisons = []
    for number, candidate in enumerate(candidates[1:], 1):
        measured = measure(number)
        interval = difference_interval(measured, baseline, groups)
        comparisons.append(
            Comparison(
                model=candidate.folder,
                baseline=candidates[0].folder,
                metric=metric.name,
                rows=len(targets),
                value=measured.value,
                baseline_value=baseline.value,
                difference=measured.value - baseline.value,
                interval=interval,
                verdict=verdict_of(metric, interval),
                same_labels=all(len(positions) == task.outputs for positions in union.positions),
            )
        )
    return comparisons


def verdict_of(metric: Metric, interval: Interval) -> Literal["better", "worse", "unclear"]:
    gains = [metric.gain(end, 0) for end in interval]
    if min(gains) > 0:
        return "better"
    return "worse" if max(gains) < 0 else "unclear"
