"""Quote the user's rows on the page, plainly or with the words that moved the score highlighted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qiqc.commands.report.blocks import Field, Quote, Span
from qiqc.commands.report.facts import ScoredRows
from qiqc.data.corpus import FIELD_SEPARATOR, cut_longest_first
from qiqc.data.text import token_spans
from qiqc.inference.explain import Word, explain

PLAIN_TOKENS = 40
EXPLAINED_TOKENS = 120  # The work of explaining a text grows with the square of its length.
CHARACTERS_PER_TOKEN = 16  # This bounds a text that is one endless token.
ID_CHARACTERS = 80
LEAST_STRENGTH = 0.1  # that gets a highlight
ELLIPSIS = Span(" …")


@dataclass(frozen=True)
class Mistake:
    row: int
    output: int  # the class, label or target column to account for
    caption: str


@dataclass(frozen=True)
class Opening:
    """The start of one of a row's texts."""

    text: str
    is_cut: bool


def distinct(scored: ScoredRows, rows: np.ndarray, most: int) -> list[int]:
    """The first `most` of `rows`, without those that repeat an earlier one's text."""
    by_text: dict[str, int] = {}
    for row in rows.tolist():
        if len(by_text) == most:
            break
        by_text.setdefault(scored.texts[row].as_py(), row)
    return list(by_text.values())


def quote(scored: ScoredRows, row: int, caption: str) -> Quote:
    openings = _openings(scored, row, PLAIN_TOKENS)
    return _quote(scored, row, caption, openings, [[Span(opening.text)] for opening in openings])


def explained_quotes(scored: ScoredRows, mistakes: Sequence[Mistake], least_full_scale: float) -> list[Quote]:
    """Each mistake, as the model that made it accounts for it.

    Args:
        scored: The rows.
        mistakes: In the order of the result.
        least_full_scale: The least contribution that gets the strongest colour, so that a text with no strong word
            is not coloured all the same.
    """
    # Going fold by fold means that each model is loaded once.
    by_fold = sorted(mistakes, key=lambda mistake: scored.folds[mistake.row])
    quotes = {mistake: _explained(scored, mistake, least_full_scale) for mistake in by_fold}
    return [quotes[mistake] for mistake in mistakes]


def _explained(scored: ScoredRows, mistake: Mistake, least_full_scale: float) -> Quote:
    openings = _openings(scored, mistake.row, EXPLAINED_TOKENS)
    text = FIELD_SEPARATOR.join(opening.text for opening in openings)
    model = scored.model_of_fold(int(scored.folds[mistake.row]))
    words = explain(model, text, scored.task.labels[mistake.output]).words
    full_scale = max([least_full_scale, *(abs(word.contribution) for word in words)])

    normalised, _ = token_spans(text, scored.rules)  # The words' places are in this.
    spans = []
    start = 0
    for field in scored.fields(normalised):
        end = start + len(field)
        spans.append(_highlighted(normalised, start, end, words, full_scale))
        start = end + len(FIELD_SEPARATOR)
    return _quote(scored, mistake.row, mistake.caption, openings, spans)


def _highlighted(text: str, start: int, end: int, words: list[Word], full_scale: float) -> list[Span]:
    """The part of `text` from `start` to `end`."""
    spans = []
    for word in words:
        strength = round(word.contribution / full_scale, 2)
        if start <= word.start < end and abs(strength) >= LEAST_STRENGTH:
            spans += [Span(text[start : word.start]), Span(word.word, strength)]
            start = word.end
    return [*spans, Span(text[start:end])]


def _openings(scored: ScoredRows, row: int, tokens: int) -> list[Opening]:
    """A row's texts, cut to that many tokens in all. A long text does not push out a short one."""
    fields = scored.fields(scored.texts[row].as_py())
    tokenised = [token_spans(field, scored.rules) for field in fields]
    lengths = np.array([[len(spans) for _, spans in tokenised]])
    allowances = cut_longest_first(lengths, tokens)[0].tolist()
    most_characters = tokens * CHARACTERS_PER_TOKEN

    openings = []
    for field, (normalised, spans), allowance in zip(fields, tokenised, allowances, strict=True):
        if allowance == len(spans) and len(field) <= most_characters:
            openings.append(Opening(field, is_cut=False))
        else:
            end = spans[allowance - 1][1] if allowance else 0
            openings.append(Opening(normalised[: min(end, most_characters)], is_cut=True))
    return openings


def _quote(scored: ScoredRows, row: int, caption: str, openings: list[Opening], spans: list[list[Span]]) -> Quote:
    are_named = len(scored.text_columns) > 1
    fields = [
        Field(name if are_named else None, [*its_spans, ELLIPSIS] if opening.is_cut else its_spans)
        for name, opening, its_spans in zip(scored.text_columns, openings, spans, strict=True)
    ]
    if not scored.has_ids:
        return Quote(fields, f"{caption} · line {scored.lines[row].as_py()}")
    return Quote(fields, f"{caption} · id {str(scored.ids[row].as_py())[:ID_CHARACTERS]}")
