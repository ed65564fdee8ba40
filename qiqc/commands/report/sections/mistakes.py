"""The worst mistakes, with the words behind them."""

import numpy as np

from qiqc.commands.report.blocks import Explained, Section, amount, decimal
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.quoting import EXPLAINED_TOKENS, Mistake, distinct, explained_quotes
from qiqc.tasks.task import abridged

MISTAKES = 20
LEAST_FULL_SCALE = 0.5  # in log-odds
LEAST_FULL_SCALE_OF_NUMBERS = 0.02  # in standard deviations of the target
HOW_TO_READ = (
    "A word's colour shows how far the score moves when that word is deleted. "
    f"Of a long text, the first {EXPLAINED_TOKENS} tokens are shown, and are explained as if they stood alone."
)


def wrong_classes(scored: ScoredRows) -> Section:
    names = scored.task.labels
    wrong = np.flatnonzero(scored.predicted != scored.targets)
    wrong = wrong[np.argsort(scored.probability_of(scored.targets)[wrong], kind="stable")]

    def mistake(row: int) -> Mistake:
        predicted = int(scored.predicted[row])
        probability = decimal(scored.estimates[row, predicted])
        caption = f"labelled {names[scored.targets[row]]}, predicted {names[predicted]} at {probability}"
        return Mistake(row, predicted, caption)

    mistakes = list(map(mistake, _in_turns(scored, wrong, scored.targets[wrong])))
    quotes = explained_quotes(scored, mistakes, LEAST_FULL_SCALE)
    return _section("The most confident mistakes", Explained("towards the wrong class", "away from it", quotes))


def wrong_labels(scored: ScoredRows) -> Section:
    names = scored.task.labels
    is_wrong = scored.predicted != scored.targets  # [rows, labels]
    misses = np.where(is_wrong, np.abs(scored.estimates - scored.targets), -1)
    worst_label = misses.argmax(axis=1)
    wrong = np.flatnonzero(is_wrong.any(axis=1))
    wrong = wrong[np.argsort(-misses[wrong, worst_label[wrong]], kind="stable")]
    was_missed = scored.targets[wrong, worst_label[wrong]]

    def mistake(row: int) -> Mistake:
        label = int(worst_label[row])
        verb = "missed" if scored.targets[row, label] else "wrongly predicted"
        labelled = abridged([names[k] for k in np.flatnonzero(scored.targets[row])]) or "with none"
        caption = f"{verb} {names[label]} at {decimal(scored.estimates[row, label])}; labelled {labelled}"
        return Mistake(row, label, caption)

    mistakes = list(map(mistake, _in_turns(scored, wrong, was_missed)))
    quotes = explained_quotes(scored, mistakes, LEAST_FULL_SCALE)
    return _section("The most confident mistakes", Explained("towards the label named first", "away from it", quotes))


def largest_errors(scored: ScoredRows) -> Section:
    deviations = scored.targets.std(axis=0, dtype=np.float64)
    deviations[deviations == 0] = 1
    misses = np.abs(scored.estimates - scored.targets) / deviations  # [rows, columns]
    worst_column = misses.argmax(axis=1)
    largest = distinct(scored, np.argsort(-misses.max(axis=1), kind="stable"), MISTAKES)

    def mistake(row: int) -> Mistake:
        column = int(worst_column[row])
        true = amount(scored.targets[row, column])
        predicted = amount(scored.estimates[row, column])
        return Mistake(row, column, f"{scored.task.labels[column]} is {true}, predicted {predicted}")

    least_full_scale = LEAST_FULL_SCALE_OF_NUMBERS * float(deviations.min())
    quotes = explained_quotes(scored, list(map(mistake, largest)), least_full_scale)
    return _section("The largest errors", Explained("raised the prediction", "lowered it", quotes))


def _in_turns(scored: ScoredRows, rows: np.ndarray, kinds: np.ndarray) -> list[int]:
    """The first few `rows`, taken from each of their `kinds` in turn so that the commonest does not fill the list."""
    turns = np.empty(len(rows), np.int64)
    for kind in np.unique(kinds):
        places = np.flatnonzero(kinds == kind)
        turns[places] = np.arange(len(places))
    taken = distinct(scored, rows[np.argsort(turns, kind="stable")], MISTAKES)
    return rows[np.isin(rows, taken)].tolist()


def _section(title: str, explained: Explained) -> Section:
    return Section(title, HOW_TO_READ, [explained]) if explained.quotes else Section(title, "It made none.", [])
