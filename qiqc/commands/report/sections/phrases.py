"""Key phrases: what marks out each class, label or range of values, as the model sees it.

The key words of a sample of texts suggest the phrases. The counts beside a phrase are of all the rows that contain it.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from qiqc.commands.report.blocks import Section, Table, count, percent
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.key_words import KeyWord, key_words
from qiqc.commands.report.mentions import Phrase, find_phrases
from qiqc.data.corpus import Corpus
from qiqc.tasks.scoring.intervals import wilson

GROUPS = 12
SAMPLED_TEXTS = 600
SAMPLED_TOKENS = 80_000  # This bounds the time that a large model takes.
CANDIDATES = 30  # for each group
PHRASES = 8
LEAST_TEXTS = 2
LEAST_ODDS_RATIO = 1.5  # by which a phrase must surely favour its group
USUAL_NEIGHBOUR = 0.6  # A neighbour joins a key word if it stands beside it in this share of the cases.
EXTREME_SHARE = 0.2  # of the rows, which count as the high or the low values of a number


@dataclass(frozen=True)
class Group:
    """The rows of a class, a label or a range of values."""

    name: str
    has: np.ndarray  # bool [rows]
    is_predicted: np.ndarray  # bool [rows]
    output: int  # of the model
    sign: int = 1  # It is -1 if the group's rows have low values of that output.


def phrases_of_classes(scored: ScoredRows) -> Section | None:
    names = scored.task.labels
    groups = [Group(names[k], scored.targets == k, scored.predicted == k, k) for k in _commonest(scored)]
    return _key_phrases(scored, groups)


def phrases_of_labels(scored: ScoredRows) -> Section | None:
    names = scored.task.labels
    groups = [Group(names[k], scored.targets[:, k] == 1, scored.predicted[:, k] == 1, k) for k in _commonest(scored)]
    return _key_phrases(scored, groups)


def phrases_of_numbers(scored: ScoredRows) -> Section | None:
    groups = []
    for column, name in enumerate(scored.task.labels[: GROUPS // 2]):
        true = scored.targets[:, column]
        predicted = scored.estimates[:, column]
        low, high = np.quantile(true, [EXTREME_SHARE, 1 - EXTREME_SHARE])
        middle = np.median(predicted)
        groups.append(Group(f"high {name}", true >= high, predicted > middle, column))
        groups.append(Group(f"low {name}", true <= low, predicted < middle, column, sign=-1))
    return _key_phrases(scored, groups)


def _commonest(scored: ScoredRows) -> list[int]:
    """The classes or labels with the most rows and, among equals, the weakest."""
    each = scored.scores.classes
    present = [k for k, scores in enumerate(each) if scores.rows]
    return sorted(present, key=lambda k: (-each[k].rows, each[k].f1))[:GROUPS]


def _key_phrases(scored: ScoredRows, groups: list[Group]) -> Section | None:
    model = scored.model_of_fold(int(scored.folds.min()))
    rng = np.random.default_rng(0)
    candidates = []
    for group in groups:
        sample = rng.permutation(np.flatnonzero(group.has & group.is_predicted))[: SAMPLED_TEXTS // len(groups)]
        words = key_words(model, scored.texts.take(sample), group.output, group.sign, SAMPLED_TOKENS // len(groups))
        candidates.append(_candidates(words))

    found = find_phrases(scored.corpus, [phrase for phrases in candidates for phrase in phrases])
    tables = [
        _table(scored, group, {phrase: found[phrase] for phrase in phrases})
        for group, phrases in zip(groups, candidates, strict=True)
    ]
    tables = [table for table in tables if table.rows]
    note = (
        "These phrases weigh most with the model in texts that it gets right. Beside each is the number of texts "
        "that contain it, and the share of those that belong under the heading."
    )
    if len(scored.scores.classes) > GROUPS:
        note += f" Only the {GROUPS} commonest of {count(len(scored.scores.classes))} were looked at."
    return Section("Key phrases", note, tables) if tables else None


def _candidates(found: list[KeyWord]) -> list[Phrase]:
    """The commonest key words, each with whichever neighbours it usually has."""
    by_word = defaultdict(list)
    for key_word in found:
        by_word[key_word.word].append(key_word)
    phrases = []
    for word in sorted(by_word, key=lambda word: -len(by_word[word]))[:CANDIDATES]:
        before = _usual([case.before for case in by_word[word]])
        after = _usual([case.after for case in by_word[word]])
        phrases.append(tuple(filter(None, (before, word, after))))
    return phrases


def _usual(neighbours: list[str | None]) -> str | None:
    neighbour, times = Counter(neighbours).most_common(1)[0]
    return neighbour if times >= max(LEAST_TEXTS, USUAL_NEIGHBOUR * len(neighbours)) else None


def _table(scored: ScoredRows, group: Group, found: dict[Phrase, np.ndarray]) -> Table:
    """The phrases that mark the group out most clearly. One that is nearly as common elsewhere is left out."""
    usual_share = group.has.mean()
    bar = LEAST_ODDS_RATIO * usual_share / (1 + (LEAST_ODDS_RATIO - 1) * usual_share)  # the share at those odds
    excess = {}  # of the group's rows over what chance would give, in proportion to its standard error
    # Of phrases that are in just the same texts, the longest stands for all.
    longest = {found[phrase].tobytes(): phrase for phrase in sorted(found, key=len)}
    for phrase in longest.values():
        rows = found[phrase]
        in_group = group.has[rows].sum()
        least_share, _ = wilson(in_group, len(rows))
        if in_group >= LEAST_TEXTS and least_share > bar:
            excess[phrase] = (in_group - usual_share * len(rows)) / np.sqrt(len(rows))
    cells = [
        [_spelling(scored, phrase), count(len(found[phrase])), percent(group.has[found[phrase]].mean())]
        for phrase in sorted(excess, key=excess.__getitem__, reverse=True)[:PHRASES]
    ]
    return Table([group.name, "texts", "share"], cells)


def _spelling(scored: ScoredRows, phrase: Phrase) -> str:
    if scored.rules.level == "char":
        return "".join(phrase)
    (text,) = Corpus(list(phrase), np.arange(len(phrase)), np.array([0, len(phrase)])).texts()
    return text
