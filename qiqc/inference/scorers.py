"""Make a kind's members ready to score: on ONNX Runtime if the kind has that form, and otherwise in its own way."""

from collections.abc import Iterable, Sequence

import numpy as np

from qiqc.models.kind import Kind, Member, Score
from qiqc.models.training import Texts


def scorer_of(kind: Kind, members: Sequence[Member]) -> Score:
    if kind.onnx is None:
        return kind.load(members, "float32")

    from qiqc.models.onnx.score import Scorer  # Training must work without ONNX Runtime.

    scorers = []
    for member in members:
        assert member.architecture
        scorers.append(Scorer(kind.onnx()(member.architecture, member.arrays)))

    def score(texts: Iterable[Texts]) -> np.ndarray:
        total = sum(scorer.logits(its_texts) for scorer, its_texts in zip(scorers, texts, strict=True))
        return np.divide(total, len(scorers))

    return score
