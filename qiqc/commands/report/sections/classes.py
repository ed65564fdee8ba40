"""For many classes or several labels: which are weakest, and which are taken for which."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from qiqc.commands.report.blocks import Block, Matrix, MatrixCell, Quotes, Section, Table, count, counted, decimal
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.quoting import distinct, quote
from qiqc.tasks.scoring.counts import confusion
from qiqc.tasks.scoring.measurement import ratio

WEAKEST = 10
PAIRS = 6
EXAMPLES_PER_PAIR = 2
MATRIX_CLASSES = 12


@dataclass(frozen=True)
class Mixups:
    """The rows that lack one class or label in their prediction, and wrongly have another."""

    counts: np.ndarray  # [missed, predicted instead], with zeros on the diagonal
    rows: Callable[[int, int], np.ndarray]  # those behind one of the counts

    def pairs(self) -> list[tuple[int, int]]:
        """Every pair that was mixed up either way, the commonest first. Each is given in its commoner direction."""
        both_ways = np.triu(self.counts + self.counts.T)
        firsts, seconds = np.nonzero(both_ways)
        order = np.argsort(-both_ways[firsts, seconds], kind="stable")
        pairs = zip(firsts[order].tolist(), seconds[order].tolist(), strict=True)
        return [(a, b) if self.counts[a, b] >= self.counts[b, a] else (b, a) for a, b in pairs]


def _class_mixups(scored: ScoredRows) -> Mixups:
    counts = confusion(scored.targets, scored.predicted, scored.task.outputs)
    np.fill_diagonal(counts, 0)
    return Mixups(
        counts, lambda missed, other: np.flatnonzero((scored.targets == missed) & (scored.predicted == other))
    )


def _label_mixups(scored: ScoredRows) -> Mixups:
    from scipy.sparse import csr_array

    lacking = scored.targets > scored.predicted  # [rows, labels]
    surplus = scored.targets < scored.predicted
    counts = (csr_array(lacking).astype(np.int64).T @ csr_array(surplus).astype(np.int64)).toarray()
    return Mixups(counts, lambda missed, other: np.flatnonzero(lacking[:, missed] & surplus[:, other]))


def weakest_classes(scored: ScoredRows) -> Section:
    return _weakest(scored, _class_mixups(scored), "class", "classes")


def weakest_labels(scored: ScoredRows) -> Section:
    return _weakest(scored, _label_mixups(scored), "label", "labels")


def _weakest(scored: ScoredRows, mixups: Mixups, noun: str, plural: str) -> Section:
    each = scored.scores.classes
    thresholds = scored.rule.thresholds

    def cells(k: int) -> list[str]:
        scores = [each[k].f1, each[k].precision, each[k].recall, *([thresholds[k]] if thresholds else [])]
        other = int(mixups.counts[k].argmax())
        times = mixups.counts[k, other]
        taken_for = f"{each[other].name} ({count(times)})" if times else ""
        return [each[k].name, count(each[k].rows), *map(decimal, scores), taken_for]

    header = [noun, "rows", "F1", "precision", "recall", *(["threshold"] if thresholds else []), "most often taken for"]
    present = [k for k, scores in enumerate(each) if scores.rows]
    present.sort(key=lambda k: (each[k].f1, -each[k].rows))
    rows = list(map(cells, present))
    blocks: list[Block] = [Table(header, rows[:WEAKEST], wide=True)]
    if others := rows[WEAKEST:]:
        blocks.append(Table(header, others, wide=True, folded_under=f"The other {count(len(others))}"))

    note = f"The lowest F1 comes first. The scores of a {noun} with few rows are rough."
    if absent := len(each) - len(present):
        note += f" No row here has {count(absent)} of the {count(len(each))} {plural}, so those are not scored."
    return Section(f"The weakest {plural}", note, blocks)


def confused_classes(scored: ScoredRows) -> Section | None:
    note = "Two classes that are often mixed up may need clearer definitions, more rows, or merging."
    return _confused(scored, _class_mixups(scored), note)


def confused_labels(scored: ScoredRows) -> Section | None:
    note = "In these rows, one label was missed and another was predicted by mistake."
    return _confused(scored, _label_mixups(scored), note)


def _confused(scored: ScoredRows, mixups: Mixups, note: str) -> Section | None:
    blocks = [_pair(scored, mixups, missed, other) for missed, other in mixups.pairs()[:PAIRS]]
    return Section("The most confused pairs", note, blocks) if blocks else None


def _pair(scored: ScoredRows, mixups: Mixups, missed: int, other: int) -> Quotes:
    names = scored.task.labels
    rows = mixups.rows(missed, other)
    surest = distinct(scored, rows[np.argsort(-scored.estimates[rows, other], kind="stable")], EXAMPLES_PER_PAIR)
    quotes = [quote(scored, row, f"predicted at {decimal(scored.estimates[row, other])}") for row in surest]
    note = f"{counted(len(rows), 'row')}, and {count(mixups.counts[other, missed])} the other way round"
    return Quotes(f"{names[missed]} taken for {names[other]}", note, quotes)


def confusion_matrix(scored: ScoredRows) -> Section | None:
    names = scored.task.labels
    note = "The true class runs down, and the predicted class across."
    shown = list(range(len(names)))
    if len(names) > MATRIX_CLASSES:
        in_pairs = [k for pair in _class_mixups(scored).pairs() for k in pair]
        shown = list(dict.fromkeys(in_pairs))[:MATRIX_CLASSES]
        note += f" These are the {len(shown)} of {count(len(names))} classes that are in the most confused pairs."
    if not shown:
        return None
    counts = confusion(scored.targets, scored.predicted, len(names))
    shares = ratio(counts, counts.sum(axis=1, keepdims=True)).round(2)
    cells = [[MatrixCell(int(counts[i, j]), float(shares[i, j])) for j in shown] for i in shown]
    return Section("Confusion matrix", note, [Matrix([names[k] for k in shown], cells)])
