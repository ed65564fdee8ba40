"""Why a text got its score: how far the score falls when each word is deleted.

It only asks the model for scores, so it serves every kind of model and every blend alike.
"""

from collections.abc import Iterable
from typing import Protocol

import numpy as np
import pyarrow as pa

from qiqc.core.errors import QiqcError
from qiqc.core.records import Record
from qiqc.data.text import FIELD_SEPARATOR, TextRules, token_spans
from qiqc.tasks.rule import Rule
from qiqc.tasks.task import Task

MAX_WORDS = 2000  # the work grows with the square of the length


class Explainable(Protocol):
    task: Task
    rules: TextRules
    rule: Rule

    def logits(self, joined: pa.ChunkedArray) -> np.ndarray: ...


class Word(Record):
    word: str
    start: int
    end: int
    contribution: float


class Explanation(Record):
    text: str  # normalised, with a line break between several text columns; the words' places are in this
    prediction: str | list[str]
    label: str  # the class, label or target column that the words account for
    probability: float | None  # of that label, unless the model predicts numbers
    measure: str  # what a contribution is a change of
    words: list[Word]


def explain(model: Explainable, text: str, label: str | None = None) -> Explanation:
    text, spans = token_spans(text, model.rules)
    if len(spans) > MAX_WORDS:
        raise QiqcError(
            f"The text has {len(spans):,} words, and explain takes {MAX_WORDS:,}. Give the part that matters."
        )
    variants = [text, *(without(text, [span]) for span in spans)]
    logits = model.logits(pa.chunked_array([variants], pa.large_string()))

    task = model.task
    estimates = task.link(logits[:1])
    predicted = task.decide(model.rule, estimates)
    output = task.explained_output(label, predicted[0], estimates[0])
    whole, *with_a_word_deleted = task.evidence(logits, output).tolist()
    return Explanation(
        text=text.replace(FIELD_SEPARATOR, "\n"),
        prediction=task.spell(predicted)[0],
        label=task.labels[output],
        probability=float(estimates[0, output]) if task.has_probabilities else None,
        measure=task.evidence_name,
        words=[
            Word(word=text[start:end], start=start, end=end, contribution=whole - rest)
            for (start, end), rest in zip(spans, with_a_word_deleted, strict=True)
        ],
    )


def without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = f"{text[:start]} {text[end:]}"
    return text
