"""How the model treats the texts that mention a term."""

from pathlib import Path

import numpy as np

from qiqc.commands.report.blocks import Section, Table, count, percent
from qiqc.commands.report.facts import ScoredRows
from qiqc.commands.report.mentions import find_phrases
from qiqc.commands.report.sections.slices import slice_table
from qiqc.core.errors import QiqcError
from qiqc.data.tables.text_file import open_text
from qiqc.data.text import tokenise
from qiqc.tasks.binary import POSITIVE
from qiqc.tasks.scoring.intervals import wilson

IDENTITY_TERMS = [
    "women", "men", "gay", "lesbian", "transgender", "black", "white", "asian", "indian", "chinese",
    "muslim", "christian", "jewish", "hindu", "atheist", "immigrant", "disabled",
]  # fmt: skip
MAX_TERMS = 1000
ALL_TEXTS = "(all texts)"


def read_terms(path: Path) -> list[str]:
    """The terms in a file, one to a line or parted by commas."""
    with open_text(path, None) as lines:
        parts = (part.strip(' \t\r\n";') for line in lines for part in line.split(","))
        terms = list(dict.fromkeys(filter(None, parts)))
    if not 0 < len(terms) <= MAX_TERMS:
        raise QiqcError(f"{path} has {len(terms):,} terms. Give from 1 to {MAX_TERMS:,}, one to a line.")
    return terms


def false_positives_of_class(scored: ScoredRows, terms: list[str] | None) -> Section | None:
    negative, _ = scored.task.labels
    is_negative = scored.targets != POSITIVE
    return _false_positives(scored, terms, is_negative, scored.predicted == POSITIVE, f"labelled {negative}")


def false_positives_of_labels(scored: ScoredRows, terms: list[str] | None) -> Section | None:
    has_none = scored.targets.sum(axis=1) == 0
    if not has_none.any():
        return scores_by_term(scored, terms)
    return _false_positives(scored, terms, has_none, scored.predicted.sum(axis=1) > 0, "without any label")


def _false_positives(
    scored: ScoredRows, terms: list[str] | None, is_negative: np.ndarray, is_flagged: np.ndarray, negatives_are: str
) -> Section | None:
    mentions = _mentions(scored, terms or IDENTITY_TERMS)
    negatives = {term: rows[is_negative[rows]] for term, rows in mentions.items()}
    mentioned = {term: rows for term, rows in negatives.items() if len(rows)}
    if not (terms or mentioned):
        return None

    def interval(rows: np.ndarray) -> tuple[float, float]:
        return wilson(is_flagged[rows].sum(), len(rows))

    def cells(name: str, rows: np.ndarray) -> list[str]:
        flagged = is_flagged[rows].sum()
        low, high = map(percent, interval(rows))
        return [name, count(len(rows)), count(flagged), percent(flagged / max(len(rows), 1)), f"{low} to {high}"]

    # The terms whose rates are surely high come first.
    ranked = sorted(mentioned.items(), key=lambda item: (-interval(item[1])[0], -len(item[1])))
    listed = [(ALL_TEXTS, np.flatnonzero(is_negative)), *ranked]
    table = Table(["term", "texts", "flagged", "rate", "95% interval"], [cells(*item) for item in listed], wide=True)
    note = f"Of the texts {negatives_are} that mention a term, this is the share that was flagged all the same. "
    note += _absent(negatives) if terms else "Give your own terms with --terms."
    return Section("False positives by term", note, [table])


def scores_by_term(scored: ScoredRows, terms: list[str] | None) -> Section | None:
    if not terms:
        return None
    mentions = _mentions(scored, terms)
    mentioned = {term: rows for term, rows in mentions.items() if len(rows)}
    table = slice_table(scored, "term", {ALL_TEXTS: np.arange(len(scored)), **mentioned})
    return Section("Scores by term", f"These are the texts that mention each term. {_absent(mentions)}", [table])


def _absent(mentions: dict[str, np.ndarray]) -> str:
    absent = [term for term, rows in mentions.items() if not len(rows)]
    return f"No such text mentions: {', '.join(absent)}." if absent else ""


def _mentions(scored: ScoredRows, terms: list[str]) -> dict[str, np.ndarray]:
    """The rows that mention each term or its plural."""
    singulars = {term: tuple(word.lower() for word in tokenise(term, scored.rules)) for term in terms}
    singulars = {term: words for term, words in singulars.items() if words}
    plurals = {term: (*words[:-1], words[-1] + "s") for term, words in singulars.items()}
    found = find_phrases(scored.corpus, [*singulars.values(), *plurals.values()])
    return {term: np.union1d(found[singulars[term]], found[plurals[term]]) for term in singulars}
