"""Key phrases. As in the RCNN's paper, a text's key word is the one that decides the most of a model's features.

The key words of a sample of texts suggest the phrases. The counts beside a phrase are of all the rows that contain it.
"""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from qiqc.commands.report.blocks import Section, Table, count, percent
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.mentions import Phrase, find_phrases
from qiqc.data.corpus import RESERVED, SEPARATOR_WORD, Corpus
from qiqc.inference.model import Model, TextBlock
from qiqc.models.kind import Member
from qiqc.models.kinds import KINDS
from qiqc.tasks.scoring.intervals import wilson

GROUPS = 12
SAMPLED_TEXTS = 600
CANDIDATES = 30  # for each group
PHRASES = 8
LEAST_TEXTS = 2
USUAL_NEIGHBOUR = 0.6  # A neighbour joins a key word if it stands beside it in this share of the cases.
LONGEST_WORD = 40
EXTREME_SHARE = 0.2  # of the rows, which count as the high or the low values of a number


@dataclass(frozen=True)
class Group:
    """The rows of a class, a label or a range of values."""

    name: str
    has: np.ndarray  # bool [rows]
    is_predicted: np.ndarray  # bool [rows]


@dataclass(frozen=True)
class KeyWord:
    """A text's key word between its neighbours. A neighbour that is no word is None."""

    before: str | None
    word: str
    after: str | None


def phrases_of_classes(scored: ScoredRows) -> Section | None:
    names = scored.task.labels
    groups = [Group(names[k], scored.targets == k, scored.predicted == k) for k in _commonest(scored)]
    return _key_phrases(scored, groups)


def phrases_of_labels(scored: ScoredRows) -> Section | None:
    names = scored.task.labels
    groups = [Group(names[k], scored.targets[:, k] == 1, scored.predicted[:, k] == 1) for k in _commonest(scored)]
    return _key_phrases(scored, groups)


def phrases_of_numbers(scored: ScoredRows) -> Section | None:
    groups = []
    for name, true, predicted in zip(scored.task.labels, scored.targets.T, scored.estimates.T, strict=True):
        low, high = np.quantile(true, [EXTREME_SHARE, 1 - EXTREME_SHARE])
        middle = np.median(predicted)
        groups.append(Group(f"high {name}", true >= high, predicted > middle))
        groups.append(Group(f"low {name}", true <= low, predicted < middle))
    return _key_phrases(scored, groups[:GROUPS])


def _commonest(scored: ScoredRows) -> list[int]:
    counts = np.array(scored.task.counts(scored.targets))
    return np.argsort(-counts, kind="stable")[:GROUPS].tolist()


def _key_phrases(scored: ScoredRows, groups: list[Group]) -> Section | None:
    fold = int(scored.folds.min())
    model = scored.model_of_fold(fold)
    member = next((member for member in model.members if KINDS[member.model].word_wins), None)
    if member is None:
        return None

    rng = np.random.default_rng(0)
    samples = []
    for group in groups:
        right = np.flatnonzero(group.has & group.is_predicted & (scored.folds == fold))
        samples.append(rng.permutation(right)[: SAMPLED_TEXTS // len(groups)])
    key_words = _key_words(scored, model, member, np.unique(np.concatenate(samples)))
    candidates = [_candidates([key_words[row] for row in sample if row in key_words]) for sample in samples]

    found = find_phrases(scored.corpus, [phrase for phrases in candidates for phrase in phrases])
    tables = [
        _table(scored, group, {phrase: found[phrase] for phrase in phrases})
        for group, phrases in zip(groups, candidates, strict=True)
    ]
    tables = [table for table in tables if table.rows]
    note = (
        f"These phrases weigh most with the {member.model} model in texts that it gets right. Beside each is the "
        "number of texts that contain it, and the share of those that belong under the heading."
    )
    return Section("Key phrases", note, tables) if tables else None


def _key_words(scored: ScoredRows, model: Model, member: Member, rows: np.ndarray) -> dict[int, KeyWord]:
    """The key word of each of these rows that has one."""
    if not len(rows):
        return {}
    word_wins = KINDS[member.model].word_wins
    assert word_wins
    texts = TextBlock(model, scored.texts.take(rows)).read_by(member)
    corpus = texts.corpus
    is_word = np.array(list(map(_is_word, corpus.words)))[corpus.tokens]
    wins = word_wins(member, texts) * is_word  # [tokens]

    key_words = {}
    for row, start, end in zip(rows.tolist(), corpus.offsets[:-1], corpus.offsets[1:], strict=True):
        key = start + wins[start:end].argmax()
        before, word, after = (
            corpus.words[corpus.tokens[place]].lower() if start <= place < end and is_word[place] else None
            for place in (key - 1, key, key + 1)
        )
        if word and wins[key]:
            key_words[row] = KeyWord(before, word, after)
    return key_words


def _is_word(token: str) -> bool:
    """An emoji counts as a word, and punctuation does not."""
    if token in RESERVED or token == SEPARATOR_WORD or len(token) > LONGEST_WORD:
        return False
    return any(character.isalnum() or unicodedata.category(character) == "So" for character in token)


def _candidates(key_words: list[KeyWord]) -> list[Phrase]:
    """The commonest key words, each with whichever neighbours it usually has."""
    by_word = defaultdict(list)
    for key_word in key_words:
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
    """The phrases that mark the group out most clearly. One that is as common elsewhere is left out."""
    usual_share = group.has.mean()
    excess = {}  # of the group's rows over what chance would give, in proportion to its standard error
    for phrase, rows in found.items():
        in_group = group.has[rows].sum()
        least_share, _ = wilson(in_group, len(rows))
        if in_group >= LEAST_TEXTS and least_share > usual_share:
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
