"""For numbers: the predictions against the true values."""

from dataclasses import replace

import numpy as np

from qiqc.commands.report.blocks import Block, Section, Table, amount, count, decimal
from qiqc.commands.report.charts import Axis, Chart, Series, diagonal
from qiqc.commands.report.facts import ScoredRows
from qiqc.tasks.scoring import errors

DRAWN_COLUMNS = 6
DRAWN_ROWS = 1000
TREND_POINTS = 10
ROWS_PER_TREND_POINT = 10


def predicted_against_true(scored: ScoredRows) -> Section:
    columns = range(scored.task.outputs)
    r_squared = [errors.r_squared(scored.targets[:, [k]], scored.estimates[:, [k]]) for k in columns]
    weakest_first = sorted(columns, key=r_squared.__getitem__)
    blocks: list[Block] = [_scatter(scored, column) for column in weakest_first[:DRAWN_COLUMNS]]
    blocks.append(_error_sizes(scored, weakest_first))

    note = "The line joins the mean true values of rows with similar predictions. It should follow the diagonal."
    if len(scored) > DRAWN_ROWS:
        note += f" The dots are a sample of {count(DRAWN_ROWS)} rows."
    if len(columns) > DRAWN_COLUMNS:
        note += f" The {DRAWN_COLUMNS} columns with the lowest R² are drawn."
    return Section("Predicted against true", note, blocks)


def _scatter(scored: ScoredRows, column: int) -> Chart:
    true = scored.targets[:, column]
    predicted = scored.estimates[:, column]
    drawn = np.random.default_rng(0).permutation(len(scored))[:DRAWN_ROWS]

    band_count = np.clip(len(scored) // ROWS_PER_TREND_POINT, 1, TREND_POINTS)
    bands = np.array_split(np.argsort(predicted), band_count)
    mean_predicted = [predicted[band].mean() for band in bands]
    mean_true = [true[band].mean() for band in bands]

    x = Axis.around("predicted", np.concatenate([true[drawn], predicted[drawn], mean_true, mean_predicted]))
    series = [
        diagonal(x),
        Series(predicted[drawn], true[drawn], "cloud", "rows"),
        Series(mean_predicted, mean_true, "dotted-line", "mean"),
    ]
    return Chart(scored.task.labels[column], x, replace(x, name="true"), series)


def _error_sizes(scored: ScoredRows, columns: list[int]) -> Table:
    def cells(column: int) -> list[str]:
        true = scored.targets[:, [column]]
        predicted = scored.estimates[:, [column]]
        misses = predicted - true
        half, most = np.quantile(np.abs(misses), [0.5, 0.9])
        sizes = [errors.rmse(misses).value, errors.mae(misses).value, half, most]
        return [scored.task.labels[column], decimal(errors.r_squared(true, predicted)), *map(amount, sizes)]

    header = ["target", "R²", "RMSE", "MAE", "half are within", "90% are within"]
    return Table(header, list(map(cells, columns)), wide=True)
