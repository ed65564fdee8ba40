"""Choose the strongest models that fit in the time.

The choice rests on counts of rows and tokens, and never on a clock, so that a table gets the same models on any
machine. The rates were measured on two recent cores.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from qiqc.models.encoders import HEAD_ROWS
from qiqc.models.lineup import Lineup
from qiqc.models.plan import ENCODER_EPOCHS, EPOCHS_WITH_PRETRAINED_VECTORS, for_rows

LINEAR_HELPS_BELOW = 200_000  # rows; above it the linear model adds little to a network, and costs much

# The time allowed grows with the rows, from the least to the most. A machine half as fast still takes about
# 2 minutes for 1,000 rows, and about 15 for any table.
SECONDS_PER_ROW = 0.07
LEAST_SECONDS = 70
MOST_SECONDS = 500
BEST_EFFORT = 6  # times as long
BUDGET_SHARE = 0.8  # of a time budget; the rest is a margin for a slower machine

START_SECONDS = 6  # for importing TensorFlow and compiling a scorer
COMPILE_SECONDS = 8  # for each network that is trained
TUNED_PIECES_PER_SECOND = 6500  # for an encoder of size 1
FROZEN_PIECES_PER_SECOND = 17_000
ATTENTION_LENGTH = 700  # pieces; at this length limit, attention doubles an encoder's work
PIECES_PER_DERIVED_WORD = 5
RCNN_TOKENS_PER_SECOND = 100_000
RCNN_SCORING_SPEEDUP = 4
LINEAR_TOKENS_PER_SECOND = 150_000

ENOUGH_VALIDATION_ROWS = 2000
LEAST_EPOCHS = {20_000: 2, math.inf: 1}  # by rows; with less, fine-tuning is no better than the frozen encoder
FROZEN_RIVALS_BELOW = 5000  # rows; with more, fine-tuning wins
MOST_RCNN_EPOCHS_CUT = 3


@dataclass(frozen=True)
class Pretrained:
    name: str
    size: float  # its work for one piece, over that of all-MiniLM-L6-v2


SMALL = Pretrained("sentence-transformers/all-MiniLM-L6-v2", 1)
MULTILINGUAL = Pretrained("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", 2)
BASE = Pretrained("sentence-transformers/all-mpnet-base-v2", 7)
WEIGHTS_AT_SIZE_1 = 10_700_000  # without the piece vectors


@dataclass(frozen=True)
class Table:
    """The facts about the data that the time depends on."""

    rows: int  # labelled, to learn from
    test_rows: int
    folds: int
    fold_rows: int  # that one fold validates on
    can_refit: bool  # whether a final member would have more rows to learn from than a fold's
    words: int  # distinct
    tokens_per_row: float
    pieces_per_row: float
    max_pieces: int

    def fits(self, folds: int, refit: bool) -> float:
        """How many times over the rows are learnt from, by the members of these folds and the final one."""
        share = 1 - self.fold_rows / self.rows if self.can_refit else 1
        return folds * share + refit


def without_download(rows: int) -> tuple[str, ...]:
    return ("rcnn", "linear") if rows < LINEAR_HELPS_BELOW else ("rcnn",)


def allowed_seconds(rows: int, best: bool, time_budget: float | None) -> float:
    if time_budget:
        return BUDGET_SHARE * time_budget
    seconds = min(MOST_SECONDS, max(LEAST_SECONDS, SECONDS_PER_ROW * rows))
    return seconds * BEST_EFFORT if best else seconds


def choose(table: Table, checkpoints: list[Pretrained], seconds: float, best: bool) -> Lineup:
    """The first lineup that should take no more than `seconds`, or else the quickest.

    Args:
        table: The size of the data.
        checkpoints: Those that can read it, strongest first.
        seconds: The time allowed.
        best: Whether an RCNN joins the encoder.
    """
    for lineup in _strongest_first(table, checkpoints, best):
        expected = _expected_seconds(lineup, table, checkpoints)
        if expected <= seconds:
            break
    return lineup.replace(automatic=True, expected_seconds=round(expected))


def _strongest_first(table: Table, checkpoints: list[Pretrained], best: bool) -> Iterator[Lineup]:
    *larger, smallest = checkpoints
    companions = ("linear", "rcnn") if best else ("linear",)
    for checkpoint in larger:
        yield from _fine_tuned(table, checkpoint, companions)
        if table.rows < FROZEN_RIVALS_BELOW:
            yield _lineup(table, checkpoint, "frozen", *companions)
    yield from _fine_tuned(table, smallest, companions)
    yield _lineup(table, smallest, "frozen", "linear", "rcnn")
    if table.rows < FROZEN_RIVALS_BELOW:
        yield _lineup(table, smallest, "frozen", "linear")
    rcnn = _lineup(table, smallest, *without_download(table.rows))
    yield rcnn
    usual_epochs = for_rows(EPOCHS_WITH_PRETRAINED_VECTORS, table.rows)
    for epochs in range(usual_epochs, usual_epochs - MOST_RCNN_EPOCHS_CUT - 1, -1):
        yield rcnn.replace(refit=False, overrides={"rcnn.epochs": epochs})
    yield Lineup(models=("linear",), refit=table.can_refit)


def _fine_tuned(table: Table, checkpoint: Pretrained, companions: tuple[str, ...]) -> Iterator[Lineup]:
    """Fewer validation folds come before fewer epochs, since only the epochs change the model."""
    rivals = ("frozen",) if table.rows < FROZEN_RIVALS_BELOW else ()
    lineup = _lineup(table, checkpoint, "encoder", *rivals, *companions)
    most_folds = min(table.folds, math.ceil(ENOUGH_VALIDATION_ROWS / table.fold_rows))
    for epochs in range(for_rows(ENCODER_EPOCHS, table.rows), for_rows(LEAST_EPOCHS, table.rows) - 1, -1):
        for folds in range(most_folds, 0, -1):
            # Without a rival that might replace it, the other models' further folds would be wasted.
            limited = ("encoder",) if rivals else lineup.models
            yield lineup.replace(fold_limits=dict.fromkeys(limited, folds), overrides={"encoder.epochs": epochs})


def _lineup(table: Table, checkpoint: Pretrained, *models: str) -> Lineup:
    return Lineup(models=models, checkpoint=checkpoint.name, derives_vectors="rcnn" in models, refit=table.can_refit)


def _expected_seconds(lineup: Lineup, table: Table, checkpoints: list[Pretrained]) -> float:
    def fits(model: str) -> float:
        return table.fits(lineup.fold_limits.get(model, table.folds), lineup.refit)

    tokens = table.rows * table.tokens_per_row
    seconds = 0.0
    if "linear" in lineup.models:
        seconds += fits("linear") * tokens / LINEAR_TOKENS_PER_SECOND
    if lineup.checkpoint is None:
        return seconds

    seconds += START_SECONDS
    size = next(checkpoint.size for checkpoint in checkpoints if checkpoint.name == lineup.checkpoint)
    work_per_row = size * table.pieces_per_row * (1 + table.max_pieces / ATTENTION_LENGTH)
    scored_rows = 0.0
    if "encoder" in lineup.models:
        epochs = lineup.overrides["encoder.epochs"]
        seconds += COMPILE_SECONDS + fits("encoder") * epochs * table.rows * work_per_row / TUNED_PIECES_PER_SECOND
        validated_rows = lineup.fold_limits["encoder"] * table.fold_rows
        scored_rows = min(table.rows, HEAD_ROWS) + epochs * validated_rows + table.test_rows
    elif "frozen" in lineup.models:
        scored_rows = table.rows + table.test_rows
    seconds += scored_rows * work_per_row / FROZEN_PIECES_PER_SECOND
    if "rcnn" in lineup.models:
        epochs = lineup.overrides.get("rcnn.epochs") or for_rows(EPOCHS_WITH_PRETRAINED_VECTORS, table.rows)
        scored_tokens = table.test_rows * table.tokens_per_row / RCNN_SCORING_SPEEDUP
        seconds += COMPILE_SECONDS + (fits("rcnn") * epochs * tokens + scored_tokens) / RCNN_TOKENS_PER_SECOND
        seconds += size * table.words * PIECES_PER_DERIVED_WORD / FROZEN_PIECES_PER_SECOND
    return seconds
