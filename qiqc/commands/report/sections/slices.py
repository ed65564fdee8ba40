"""The scores on parts of the rows: by length, and by fold."""

from collections.abc import Mapping

import numpy as np

from qiqc.commands.report.blocks import Table, count, metric_value
from qiqc.commands.report.facts import ScoredRows
from qiqc.tasks.metrics import Metric

LENGTH_QUANTILES = (0.2, 0.4, 0.6, 0.8, 0.95, 1)
MOST_METRICS = 3  # More would not fit a phone, or a third of the page.
UNDEFINED = "–"


def by_length(scored: ScoredRows) -> Table:
    lengths = scored.corpus.lengths - scored.corpus.separator_counts()
    longest_of_band = np.unique(np.quantile(lengths, LENGTH_QUANTILES, method="lower"))
    bands = np.searchsorted(longest_of_band, lengths)
    slices = {}
    for band, longest in enumerate(longest_of_band):
        rows = np.flatnonzero(bands == band)
        shortest = lengths[rows].min()
        name = count(longest) if shortest == longest else f"{count(shortest)} to {count(longest)}"
        slices[name] = rows
    return slice_table(scored, "tokens", slices)


def by_fold(scored: ScoredRows) -> Table | None:
    slices = {str(fold + 1): np.flatnonzero(scored.folds == fold) for fold in np.unique(scored.folds).tolist()}
    return slice_table(scored, "fold", slices) if len(slices) > 1 else None


def slice_table(scored: ScoredRows, title: str, slices: Mapping[str, np.ndarray]) -> Table:
    """The leading metrics on each of `slices`, which gives some rows by a name."""
    metrics = list(dict.fromkeys([scored.metric, *scored.task.reported]))[:MOST_METRICS]
    cells = [
        [name, count(len(rows)), *(_measured(scored, metric, rows) for metric in metrics)]
        for name, rows in slices.items()
    ]
    return Table([title, "rows", *(metric.title for metric in metrics)], cells)


def _measured(scored: ScoredRows, metric: Metric, rows: np.ndarray) -> str:
    measured = scored.task.measure(metric, scored.targets[rows], scored.estimates[rows], scored.predicted[rows])
    return metric_value(metric, measured.value) if measured.support else UNDEFINED
