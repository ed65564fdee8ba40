"""A run's scores on its validation rows, and the difference between two runs."""

from typing import Protocol

import numpy as np

from qiqc.core.records import Record
from qiqc.tasks.metrics import METRICS, Metric
from qiqc.tasks.rule import Rule
from qiqc.tasks.scoring.counts import LabelScores
from qiqc.tasks.scoring.intervals import difference_interval
from qiqc.tasks.scoring.measurement import Measurement

# Errors fall about as this power of the number of rows learnt from, on the tables where they fall fastest.
LEARNING_EXPONENT = 0.35


class Scores(Record):
    """What `tune-threshold` reports. A score that the task does not have is None."""

    metric: str  # the name of the metric that leads
    value: float  # of that metric
    chance: float  # the best value of it that can be expected without reading the texts
    useless: bool  # whether these rows fail to show that the model beats chance
    needs_threshold: bool
    intervals: dict[str, tuple[float, float]]  # 95% intervals, by `Metric.key`
    rows: int

    # The rule, as `Rule` describes it.
    objective: str | None = None
    threshold: float | None = None
    factors: list[float] | None = None
    thresholds: list[float] | None = None
    cuts: list[float] | None = None
    min_confidence: float | None = None

    # A rule that abstains answers this share of the rows, and `precision` is its accuracy on them.
    # Every other score is of the best guess for all rows.
    answered: float | None = None
    precision: float | None = None
    recall: float | None = None
    f1: float | None = None
    accuracy: float | None = None
    macro_f1: float | None = None
    micro_f1: float | None = None
    ap: float | None = None
    ap_chance: float | None = None
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    classes: list[LabelScores] = []

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `value`."""
        return self.intervals[METRICS[self.metric].key]

    def allowing_for_more_rows(self, growth: float) -> "Scores":
        """Stretch the good end of `interval`, for a model that learns from `growth` times the rows of a fold's."""
        metric = METRICS[self.metric]
        low, high = self.interval
        error = 1 - high if metric.higher_is_better else low
        # A model that has learnt little so far will not learn much from a few more rows.
        lead = max(0.0, metric.gain(self.value, self.chance))
        gain = min(error, lead) * (1 - growth**-LEARNING_EXPONENT)
        stretched = (low, high + gain) if metric.higher_is_better else (low - gain, high)
        return self.replace(intervals=self.intervals | {metric.key: stretched})


class Measuring(Protocol):
    """The part of a `Task` that a comparison needs."""

    def decide(self, rule: Rule, estimates: np.ndarray) -> np.ndarray: ...

    def measure(
        self, metric: Metric, targets: np.ndarray, estimates: np.ndarray, predicted: np.ndarray
    ) -> Measurement: ...


def paired_difference(
    task: Measuring,
    metric: Metric,
    targets: np.ndarray,
    a: tuple[np.ndarray, Rule],
    b: tuple[np.ndarray, Rule],
    groups: np.ndarray | None = None,
) -> tuple[float, float, float]:
    """The metric of run `a` less that of run `b`, and the two ends of a 95% interval of that difference.

    Args:
        task: The task of both runs.
        metric: What they are compared by. See its `higher_is_better` for the meaning of the sign.
        targets: The targets of the rows that both were validated on.
        a: One run's estimates for those rows, and its rule.
        b: The same of the other run.
        groups: A number for each row, equal for rows that are not independent.
    """
    first, second = (
        task.measure(metric, targets, estimates, task.decide(rule, estimates)) for estimates, rule in (a, b)
    )
    low, high = difference_interval(first, second, groups)
    return first.value - second.value, low, high
