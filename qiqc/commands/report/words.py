"""The words behind the predictions: in the worst mistakes, and the RCNN's key phrases."""

import itertools
from collections import Counter
from typing import Any

import numpy as np

from qiqc.commands.report.validation import Validation
from qiqc.data.text import encode, normalise, token_pattern
from qiqc.inference.explain import explain
from qiqc.inference.model import Model

MISTAKES = 20
EXPLAINED_WORDS, EXPLAINED_CHARACTERS = 120, 2000
PHRASE_TEXTS = 600
PHRASE_CLASSES = 12


def worst_mistakes(valid: Validation) -> np.ndarray:
    """The most confident, taken from each true class in turn so that the largest does not fill the list."""
    wrong = valid.mistakes()
    by_class = [wrong[valid.labels[wrong] == k][:MISTAKES] for k in dict.fromkeys(valid.labels[wrong].tolist())]
    turns = [row for turn in itertools.zip_longest(*by_class) for row in turn if row is not None]
    return np.array(turns[:MISTAKES], int)


def explained(valid: Validation, model: Model, picked: np.ndarray) -> list[dict[str, Any]]:
    """These rows as runs of (text, strength from -1 to 1), where `model` is the fold's that made the mistake."""
    rows = []
    for i, name, text in zip(picked, valid.column("id", picked), valid.column("text", picked), strict=True):
        text, predicted = normalise(text), valid.classes[valid.predicted[i]]
        tokens = itertools.islice(token_pattern(model.text.level).finditer(text), EXPLAINED_WORDS)
        shown = text[: max((token.end() for token in tokens), default=0)][:EXPLAINED_CHARACTERS]
        words = explain(model, [shown], predicted)[0]["words"]
        strongest = max([abs(word["contribution"]) for word in words] + [0.5])
        runs, end = [], 0
        for word in words:
            runs += [(shown[end : word["start"]], 0), (word["word"], round(word["contribution"] / strongest, 2))]
            end = word["end"]
        if text[len(shown) :].strip():
            runs.append((" …", 0))
        rows.append(
            {
                "id": name[:80],
                "label": valid.classes[valid.labels[i]],
                "predicted": predicted,
                "probability": float(valid.probabilities[i, valid.predicted[i]]),
                "runs": runs,
            }
        )
    return rows


def key_phrases(valid: Validation, model: Model, fold: int) -> list[dict[str, Any]]:
    """As in the RCNN paper: the word that wins the maximum most often in a text, with its neighbours."""
    member = next((member for member in model.members if member.model == "rcnn"), None)
    if not (member and member.architecture and model.vocabulary):
        return []
    from qiqc.models.nn.rcnn_wins import wins

    largest = np.argsort(-np.bincount(valid.labels, minlength=len(valid.classes)), kind="stable")[:PHRASE_CLASSES]
    right = (valid.folds == fold) & (valid.predicted == valid.labels)
    picked = np.concatenate(
        [np.flatnonzero(right & (valid.labels == k))[: PHRASE_TEXTS // len(largest)] for k in largest]
    )
    if not len(picked):
        return []
    corpus = encode(valid.column("text", picked), model.text)
    vectors = model.vocabulary.table(corpus.words, member.arrays.get("vectors"))
    counts = wins(member.architecture, member.arrays, vectors, corpus)
    winners: dict[int, Counter[str]] = {}
    examples: dict[tuple[int, str], tuple[str, str, str]] = {}
    for k, start, end in zip(valid.labels[picked].tolist(), corpus.offsets[:-1], corpus.offsets[1:], strict=True):
        words = [corpus.words[token][:40] for token in corpus.tokens[start:end]]
        at = int(counts[start:end].argmax())
        winners.setdefault(k, Counter())[words[at].lower()] += 1
        before, word, after = ["", *words, ""][at : at + 3]
        examples.setdefault((k, word.lower()), (before, word, after))
    return [
        {"name": valid.classes[k], "phrases": [(*examples[k, word], count) for word, count in found.most_common(8)]}
        for k, found in sorted(winners.items())
    ]
