"""Why a text got its score: how far the score falls when each word is deleted.

It only asks the model for scores, so it serves every model and blend alike.
"""

from typing import Any

import numpy as np

from qiqc.core.errors import QiqcError
from qiqc.data.text import normalise, token_pattern
from qiqc.inference.model import Model
from qiqc.tasks.labels import canonical
from qiqc.tasks.metrics import softmax

MAX_WORDS = 2000  # the work grows with the square


def log_odds(logits: np.ndarray, k: int) -> np.ndarray:
    """Of class k against the rest. Unlike a probability, it does not flatten out near certainty."""
    odds: np.ndarray = logits[:, k] - np.logaddexp.reduce(np.delete(logits, k, axis=1), axis=1)
    return odds


def without(text: str, spans: list[tuple[int, int]]) -> str:
    for start, end in sorted(spans, reverse=True):
        text = f"{text[:start]} {text[end:]}"
    return text


def explain(model: Model, texts: list[str], label: str | None = None) -> list[dict[str, Any]]:
    known = [canonical(name) for name in model.labels]
    if label is not None and canonical(label) not in known:
        raise QiqcError(f"{label!r} is not one of the model's labels: {', '.join(model.labels[:30])}.")
    texts = list(map(normalise, texts))
    spans = [[match.span() for match in token_pattern(model.text.level).finditer(text)] for text in texts]
    if (longest := max(map(len, spans), default=0)) > MAX_WORDS:
        raise QiqcError(f"The text has {longest:,} words, and explain takes {MAX_WORDS:,}. Give the part that matters.")
    variants = [[text, *(without(text, [span]) for span in words)] for text, words in zip(texts, spans, strict=True)]
    scored = model.logits([variant for group in variants for variant in group])

    explanations = []
    by_text = np.split(scored, np.cumsum([len(group) for group in variants]))[:-1]
    for text, words, logits in zip(texts, spans, by_text, strict=True):
        probabilities = softmax(logits[:1])
        predicted = int(model.rule.classes(probabilities)[0])
        k = known.index(canonical(label)) if label is not None else 1 if len(known) == 2 else predicted
        odds = log_odds(logits, k)
        explanations.append(
            {
                "text": text,
                "prediction": model.labels[predicted],
                "label": model.labels[k],
                "probability": float(probabilities[0, k]),
                "words": [
                    {"word": text[start:end], "start": start, "end": end, "contribution": float(odds[0] - rest)}
                    for (start, end), rest in zip(words, odds[1:], strict=True)
                ],
            }
        )
    return explanations
