"""The rows whose label is likely to be wrong.

Most of a model's mistakes are just hard rows, on which it still gives the label a fair probability. A label is suspect
only if the model all but rules it out. As in confident learning (Northcutt, Jiang and Chuang, 2021), the bar depends
on each class's self-confidence: its mean probability on the rows that are labelled with it. The rule plays no part,
so the list does not change with the threshold.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from qiqc.commands.report.facts import ScoredRows
from qiqc.data.tables.write import Block, write_table
from qiqc.tasks.scoring.measurement import ratio

# If one label in 20 is a slip to any other of K classes, slips alone give each class a probability of 0.05 / (K - 1).
# A label with less than about twice that is more likely a slip than not.
SLIP_ALLOWANCE = 0.12
# This keeps a class that the model has hardly learnt from being listed whole. Both were chosen on flipped labels.
SHARE_OF_SELF_CONFIDENCE = 0.5

# A suspect number is this many standard deviations of the errors from its prediction.
OUTLYING = 3
# That deviation is taken from this quantile of the absolute errors, so that the outliers themselves do not widen it.
ERROR_QUANTILE = 0.9
NORMAL_ERROR_AT_QUANTILE = 1.645
DECIMALS = 6


@dataclass(frozen=True)
class Suspects:
    rows: np.ndarray  # the likeliest error first
    columns: Block  # what is said about each of them


def suspect_classes(scored: ScoredRows) -> Suspects:
    task = scored.task
    own = scored.probability_of(scored.targets)
    totals = np.bincount(scored.targets, own, minlength=task.outputs)
    self_confidence = ratio(totals, np.array(task.counts(scored.targets)))
    rows = _ranked(own, own < _bar(self_confidence, task.outputs)[scored.targets])
    columns: Block = {
        "label": task.spell(scored.targets[rows]),
        "suggested": task.spell(scored.estimates[rows].argmax(axis=1)),
        "label_probability": own[rows].round(DECIMALS),
    }
    return Suspects(rows, columns)


def suspect_labels(scored: ScoredRows) -> Suspects:
    """A row may have a label by mistake, or lack one. The slip could have been in any of them."""
    choices = scored.task.outputs + 1
    has = scored.targets == 1  # [rows, labels]
    own = np.where(has, scored.estimates, 1 - scored.estimates)
    bar_for_having = _bar(ratio(own.sum(axis=0, where=has), has.sum(axis=0)), choices)
    bar_for_lacking = _bar(ratio(own.sum(axis=0, where=~has), (~has).sum(axis=0)), choices)
    disputed = np.where(has, own < bar_for_having, own < bar_for_lacking)
    least_own = own.min(axis=1, where=disputed, initial=1)
    rows = _ranked(least_own, least_own < 1)
    columns: Block = {
        "label": scored.task.spell(has[rows]),
        "suggested": scored.task.spell(has[rows] ^ disputed[rows]),
        "label_probability": least_own[rows].round(DECIMALS),
    }
    return Suspects(rows, columns)


def suspect_numbers(scored: ScoredRows) -> Suspects:
    """Of several target columns, a row is listed with the one that lies furthest out."""
    errors = np.abs(scored.estimates - scored.targets)  # [rows, columns]
    deviation = np.quantile(errors, ERROR_QUANTILE, axis=0) / NORMAL_ERROR_AT_QUANTILE
    distances = ratio(errors, deviation)
    furthest = distances.max(axis=1)
    rows = _ranked(-furthest, furthest > OUTLYING)
    outputs = distances[rows].argmax(axis=1)
    columns: Block = {
        "column": [scored.task.labels[output] for output in outputs],
        # Going through text keeps a float32 from gaining digits that the user never wrote.
        "label": scored.targets[rows, outputs].astype(str).astype(np.float64),
        "suggested": scored.predicted[rows, outputs],
        "deviations": furthest[rows].round(2),
    }
    return Suspects(rows, columns)


def _bar(self_confidence: np.ndarray, choices: int) -> np.ndarray:
    """The probability under which a label is suspect, for each class."""
    return np.minimum(SHARE_OF_SELF_CONFIDENCE * self_confidence, SLIP_ALLOWANCE / (choices - 1))


def _ranked(keys: np.ndarray, is_suspect: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(is_suspect)
    return rows[np.argsort(keys[rows], kind="stable")]


def write_suspects(scored: ScoredRows, suspects: Suspects, out: Path) -> None:
    """Write them as a table, in the format that the name `out` asks for."""
    rows = suspects.rows
    names = ["text"] if len(scored.text_columns) == 1 else [f"text_{name}" for name in scored.text_columns]
    fields = [scored.fields(text) for text in scored.texts.take(rows).to_pylist()]
    texts: Block = {name: [cells[position] for cells in fields] for position, name in enumerate(names)}
    places: Block = {"id": scored.ids.take(rows), "line": scored.lines.take(rows)}
    write_table(out, [places | texts | suspects.columns], free_text=names)
