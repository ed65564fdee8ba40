"""How often harmless texts are flagged when they mention a term."""

from pathlib import Path
from typing import Any

import numpy as np

from qiqc.commands.report.validation import Validation
from qiqc.core.settings import TextSettings
from qiqc.core.errors import QiqcError
from qiqc.data.tables.delimited import open_text
from qiqc.data.text import tokenise
from qiqc.tasks import metrics

IDENTITY_TERMS = (
    "women", "men", "gay", "lesbian", "transgender", "black", "white", "asian", "indian", "chinese",
    "muslim", "christian", "jewish", "hindu", "atheist", "immigrant", "disabled",
)  # fmt: skip
MAX_TERMS = 1000


def read_terms(path: Path) -> list[str]:
    with open_text(path, None) as lines:
        parts = (part.strip(' \t\r\n";') for line in lines for part in line.split(","))
        terms = list(dict.fromkeys(filter(None, parts)))
    if not 0 < len(terms) <= MAX_TERMS:
        raise QiqcError(f"{path} has {len(terms):,} terms. Give from 1 to {MAX_TERMS:,}, one to a line.")
    return terms


def false_positives(valid: Validation, terms: list[str], settings: TextSettings) -> list[dict[str, Any]]:
    """Among the negative rows: all of them, then those that mention each term or its plural, in any case."""
    corpus, negative, flagged = valid.dataset.corpus.take(valid.rows), valid.labels == 0, valid.predicted == 1
    caseless = corpus.caseless()
    numbers = dict(zip(map(str.lower, corpus.words), caseless.tolist(), strict=True))
    tokens, owner = caseless[corpus.tokens], np.repeat(np.arange(len(corpus)), corpus.lengths)

    def ids(word: str, last: bool) -> list[int]:
        return [numbers[form] for form in ([word, word + "s"] if last else [word]) if form in numbers]

    phrases = {term: words for term in terms if (words := tokenise(term.lower(), settings))}
    firsts = [number for words in phrases.values() for number in ids(words[0], last=True)]
    candidates = np.flatnonzero(np.isin(tokens, firsts))  # one pass over all the tokens serves every term

    def mentions(words: list[str]) -> np.ndarray:
        starts = candidates[candidates + len(words) <= corpus.offsets[owner[candidates] + 1]]
        for i, word in enumerate(words):
            starts = starts[np.isin(tokens[starts + i], ids(word, last=i == len(words) - 1))]
        return np.bincount(owner[starts], minlength=len(corpus)) > 0

    def tally(name: str, rows: np.ndarray) -> dict[str, Any]:
        count, alarms = int(rows.sum()), int((rows & flagged).sum())
        rate, interval = alarms / max(count, 1), metrics.wilson(alarms, count)
        return {"name": name, "rows": count, "flagged": alarms, "rate": rate, "interval": interval}

    each = [tally(term, negative & mentions(words)) for term, words in phrases.items()]
    return [tally("(all texts)", negative), *sorted(each, key=lambda row: (-row["interval"][0], -row["rows"]))]
